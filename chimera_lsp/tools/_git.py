"""Runs git."""

from pathlib import Path

from chimera_lsp._system.processes import run_captured
from chimera_lsp._system.secrets import child_environment
from chimera_lsp._values import limits
from chimera_lsp._values.errors import ToolError


async def git(folder: Path, *arguments: str) -> str:
    try:
        result = await run_captured(
            # A folder's own git settings can name a monitor program, which nobody approved.
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            env=child_environment(),
            input=None,
            timeout=limits.COMMAND_SECONDS,
            limit=limits.FILE_BYTES,
        )
    except OSError as error:
        raise ToolError(f"git could not start in {folder}: {error.strerror}.") from None
    if result.exit_code != 0:
        reason = result.stderr.decode(errors="replace").strip() or "it took too long"
        raise ToolError(f"git {arguments[0]} failed: {reason}")
    return result.stdout.decode(errors="replace")
