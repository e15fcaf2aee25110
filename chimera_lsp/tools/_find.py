"""The tools that search and list files."""

from pathlib import Path

from pydantic import Field

from chimera_lsp.env._backend import Found
from chimera_lsp.tools import _near_misses
from chimera_lsp.tools._action import Action
from chimera_lsp.tools._context import ToolContext
from chimera_lsp.tools._tool import Arguments, define_tool

_MOST_MATCHES = 200
_MOST_FILES = 500


class _Where(Arguments):
    path: str | None = None
    glob: str | None = Field(default=None, description="Such as *.py")


class _Pattern(Arguments):
    pattern: str = Field(min_length=1)


class _Search(_Where, _Pattern):
    pass


@define_tool("search", "Find lines that match a regular expression.", _Search, read_only=True)
async def search(arguments: _Search, context: ToolContext) -> Action:
    path = context.env.resolve(arguments.path or ".")

    async def run() -> str:
        await _require(path, context)
        found = await context.env.search(
            arguments.pattern,
            path,
            arguments.glob or None,
            hides=context.hides,
            limit=_MOST_MATCHES,
        )
        return _report(found, "matches")

    return Action("read", run, (path,))


@define_tool("list_files", "List the files under a folder.", _Where, read_only=True)
async def list_files(arguments: _Where, context: ToolContext) -> Action:
    path = context.env.resolve(arguments.path or ".")

    async def run() -> str:
        await _require(path, context)
        found = await context.env.list_files(
            path, arguments.glob or None, hides=context.hides, limit=_MOST_FILES
        )
        return _report(found, "files")

    return Action("read", run, (path,))


async def _require(path: Path, context: ToolContext) -> None:
    if not path.exists() and path not in context.env.unsaved_texts():
        raise await _near_misses.missing_path(path, context)


def _report(found: Found, things: str) -> str:
    if not found.lines:
        return f"No {things}."
    more = f"\n[Only {len(found.lines)} {things} are shown. Narrow it with path or glob.]"
    return "\n".join(found.lines) + (more if found.truncated else "")
