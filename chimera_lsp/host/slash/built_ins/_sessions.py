"""Commands about the session itself."""

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp._values.markdown import code
from chimera_lsp._values.modes import MODES
from chimera_lsp.host.slash._built_in import Call, aside
from chimera_lsp.host.slash._catalog import slash_commands


@aside("help", "List the commands")
async def help_(call: Call) -> str:
    commands = await slash_commands(call.session.project)
    rows = [f"- {code(f'/{name}')} {commands[name].description}" for name in sorted(commands)]
    return "\n".join([*rows, "", "`@path` attaches a file or a folder, and `@path:10-20` lines."])


@aside("new", "Begin a new session")
async def new(call: Call) -> str:
    call.switch_to(call.host.new_session(call.session.project.root))
    return "A new session has begun."


@aside("sessions", "Go to another session; words narrow the list")
async def sessions(call: Call) -> str:
    host = call.host
    others = [s for s in await host.list_sessions(call.args) if s.session_id != call.session.id]
    if not others:
        return f"No other session {'holds those words' if call.args else 'is stored'}."
    options = {
        f"{number}. {each.title} ({each.updated_at[:10]}, {host.state_of(each.session_id)})": each
        for number, each in enumerate(others, 1)
    }
    if (chosen := await call.pick("Which session?", options)) is None:
        return ""
    call.switch_to(host.find_session(chosen.session_id))
    return f"Now in {code(chosen.title)}."


@aside("rename", "Give this session a title")
async def rename(call: Call) -> str:
    if title := call.args or await call.ask("What is this session to be called?", []):
        call.session.stored.rename(title)
    return f"This session is {code(call.session.title())}."


@aside("model", "Choose this session's model")
async def model(call: Call) -> str:
    if not (name := call.args):
        offered = await (await call.session.setup()).provider.list_models()
        name = await call.ask("Which model? Pick one, or type any name.", offered)
    status = await call.host.configure({"model": name} if name else {}, call.session)
    if status.problems:
        raise ChimeraError(" ".join(status.problems))
    return f"The model is {code(str(status.model))}."


@aside("mode", "Choose how much this session asks")
async def mode(call: Call) -> str:
    options = {f"{name}: {words}": name for name, words in MODES.items()}
    name = call.args or await call.pick("Which mode?", options)
    status = await call.host.configure({"mode": name} if name else {}, call.session)
    return f"The mode is `{status.mode}`. {MODES[status.mode]}."


@aside("compact", "Summarise the conversation, to free the model's window")
async def compact(call: Call) -> str:
    return "Compacted." if await call.session.compact() else "There is nothing to compact."


@aside("cost", "Show what this session has cost, and how full the window is")
async def cost(call: Call) -> str:
    status = await call.host.status(call.session)
    spent = f"This session has cost ${status.total_cost:.4f}"
    if not status.price_known:
        spent += ", and more that is not counted: a model's price is unknown. Set `price`"
    window = f" of {status.max_tokens:,}" if status.max_tokens else ""
    return f"{spent}. Its context holds {status.context_tokens:,}{window} tokens."
