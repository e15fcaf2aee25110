"""The tool that runs commands."""

from pydantic import Field

from chimera_lsp._values import limits
from chimera_lsp._values.errors import ToolError
from chimera_lsp.tools._action import Action
from chimera_lsp.tools._context import ToolContext
from chimera_lsp.tools._tool import Arguments, define_tool


class _Bash(Arguments):
    command: str
    timeout: float | None = Field(default=None, description="Seconds")


@define_tool("bash", "Run a shell command in the working folder.", _Bash)
async def bash(arguments: _Bash, context: ToolContext) -> Action:
    command, env = arguments.command, context.env
    timeout = arguments.timeout or limits.COMMAND_SECONDS
    if not command.strip() or "\0" in command:
        raise ToolError("'command' is empty or holds a NUL character.")
    if len(command) > limits.COMMAND_CHARS:
        raise ToolError(f"A command may be at most {limits.COMMAND_CHARS:,} characters long.")
    if not 0 < timeout <= limits.COMMAND_MAX_SECONDS:
        raise ToolError(f"'timeout' is in seconds, from 1 to {limits.COMMAND_MAX_SECONDS}.")

    async def run() -> str:
        unsaved = ", ".join(env.label(path) for path in env.unsaved_edits())
        result = await env.execute(command, timeout, context.show_output)
        lines = [result.output.rstrip("\n") or "(No output.)"]
        if result.exit_code is None:
            lines.append(f"[Stopped at the timeout of {timeout:g} s.]")
        elif result.exit_code:
            lines.append(f"[Exit code {result.exit_code}.]")
        if unsaved:
            lines.append(
                f"[Your edits to {unsaved} are unsaved in the editor, so the command saw older "
                "text. Ask the user to save.]"
            )
        if result.exit_code != 0:
            raise ToolError("\n".join(lines))
        return "\n".join(lines)

    return Action("command", run, command=command)
