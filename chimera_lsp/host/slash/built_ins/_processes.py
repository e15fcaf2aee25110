"""The command that shows and stops background commands."""

from chimera_lsp._values.markdown import code, fenced
from chimera_lsp.host._processes import find_process, list_processes
from chimera_lsp.host.slash._built_in import Call, aside

_SHOWN_CHARS = 4000


@aside("processes", "List the background commands; /processes ID reads one, and ID stop ends it")
async def processes(call: Call) -> str:
    process_id, _, wish = call.args.partition(" ")
    if not process_id:
        rows = [
            f"- {code(each.process_id)} {code(each.command)} "
            + ("runs" if each.running else f"ended with code {each.exit_code}")
            for each in list_processes(call.host)
        ]
        return "\n".join(rows) or "No background command has been started."
    process = find_process(call.host, process_id)
    if wish.strip().lower() == "stop":
        return "Stopped." if await process.stop() else "It had ended already."
    return fenced(process.printout.recent()[-_SHOWN_CHARS:] or "(No output.)")
