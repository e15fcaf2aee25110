"""The tool that follows a background command."""

from pydantic import Field

from chimera_lsp._values.errors import ToolError
from chimera_lsp.tools._action import Action
from chimera_lsp.tools._context import ToolContext
from chimera_lsp.tools._tool import Arguments, define_tool

_PATIENCE_SECONDS = 3


class _Process(Arguments):
    id: str = Field(description="As bash gave it")
    stop: bool = Field(default=False, description="End it, and all that it started")


@define_tool(
    "process",
    "Read what a background command has printed since you last looked, and whether it still "
    "runs. With nothing new, it waits a few seconds for more.",
    _Process,
)
async def process(arguments: _Process, context: ToolContext) -> Action:
    known = context.shell.background
    if (background := known.get(arguments.id.strip())) is None:
        others = f"There are: {', '.join(known)}." if known else "They end when the editor does."
        raise ToolError(f"This session has no background command '{arguments.id}'. {others}")

    async def run() -> str:
        await (background.stop() if arguments.stop else background.wait_for_news(_PATIENCE_SECONDS))
        code = background.exit_code
        output = background.printout.take()
        if code is None:
            state = f"Still running, after {background.seconds:.1f} s."
        elif background.was_stopped:
            state = "Stopped." if arguments.stop else "It was stopped."
        else:
            state = f"Ended. Exit code {code}."
        advice = background.advise(output, bool(code) and not background.was_stopped)
        notes = (f"[{note}]" for note in (state, advice) if note)
        return "\n".join([output or "(No new output.)", *notes])

    return Action("free", run)
