"""The tool that moves or renames a file or a folder."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from chimera_lsp._values.errors import ToolError
from chimera_lsp.env._backend import Backend
from chimera_lsp.tools._action import Action, failing
from chimera_lsp.tools._context import ToolContext
from chimera_lsp.tools._tool import Arguments, Tool, define_tool
from chimera_lsp.tools.files._move_draft import Draft
from chimera_lsp.tools.files._near_misses import miscopied_folder, missing_path

UpdateImports = Callable[[Path, Path, Draft], Awaitable[None]]

_DESCRIPTION = (
    "Move or rename a file or a folder, keeping bytes and modes. Prefer it to mv. It never "
    "overwrites."
)
_BY_HAND = "No import was updated: search for the old name."


class _Move(Arguments):
    path: str = Field(min_length=1)
    to: str = Field(min_length=1, description="The new path, or an existing folder to move into")


def move_tool(update_imports: UpdateImports | None = None) -> Tool:
    follow = " The user's language server updates imports, if it can." if update_imports else ""

    @define_tool("move_file", _DESCRIPTION + follow, _Move)
    async def move_file(arguments: _Move, context: ToolContext) -> Action:
        env = context.env
        source, target = _unfollowed(env, arguments.path), _unfollowed(env, arguments.to)
        if not os.path.lexists(source):
            return Action("free", failing(await missing_path(source, context)))
        if target.is_dir() or (arguments.to.endswith("/") and not source.is_dir()):
            target = env.resolve(target) / source.name
        draft = Draft(env, (source, target))
        try:
            if update_imports and not os.path.lexists(target):
                await update_imports(source, target, draft)
            await draft.move(source, target)
        except ToolError as error:
            # The message tells what is there, so it is judged as a read.
            return Action("read", failing(error), (source, target))

        def result(edited: str) -> str:
            imports = f"Updated imports in {edited}." if edited else _BY_HAND
            return f"Moved {env.label(source)} to {env.label(target)}. {imports}"

        action = draft.action(result)
        assert action is not None
        return replace(action, refusal_if_unasked=miscopied_folder(target, context))

    return move_file


def _unfollowed(env: Backend, path: str) -> Path:
    """A link is moved itself, and its target stays."""
    real, named = env.resolve(path), env.workdir / os.path.expanduser(path)
    return env.resolve(named.parent) / named.name if named.is_symlink() else real


move_file = move_tool()
