"""Builds one action out of edits and moves across files, and writes nothing."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values import limits
from chimera_lsp._values.changes import FileChange
from chimera_lsp._values.errors import ToolError
from chimera_lsp._values.merge import onto
from chimera_lsp.env._backend import Backend
from chimera_lsp.env._disk import read_exact
from chimera_lsp.tools._action import Action

MOST_FILES = 1000
MOST_BYTES = 20 * limits.MIB
_TOO_MUCH = (
    f"That is over the limit of {MOST_FILES:,} files or {MOST_BYTES // limits.MIB} MiB in one "
    "change, so nothing was changed. Use a command in bash."
)
_MOST_NAMED = 30


class Draft:
    def __init__(self, env: Backend, planned: tuple[Path, Path] | None = None) -> None:
        self._env = env
        self._changes: dict[Path, FileChange] = {}
        self._moved_folders: list[tuple[Path, Path]] = []
        self._size = 0
        self._planned = planned
        """A move that is still to come."""

    def origin_of(self, path: Path) -> Path:
        """Language servers name a file that is about to move by either of its paths."""
        if self._planned and path.is_relative_to(self._planned[1]):
            return self._planned[0] / path.relative_to(self._planned[1])
        return path

    async def text(self, path: Path) -> str | None:
        return self._changes[path].after if path in self._changes else await self._env.load(path)

    async def write(self, path: Path, text: str | None) -> None:
        if path not in self._changes:
            before = await self._env.load(path)
            self._add(FileChange(path, before, before))
        self._changes[path] = replace(self._changes[path], after=text)

    async def move(self, source: Path, target: Path) -> None:
        """A file, a link, or a folder with all that it holds."""
        label = self._env.label
        if os.path.lexists(target):
            raise ToolError(f"{label(target)} already exists, so nothing was moved.")
        if target.is_relative_to(source):
            raise ToolError(f"{label(source)} cannot be moved into itself.")
        files, folders = await in_thread(_all_under, source)
        if not files:
            raise ToolError(f"{label(source)} holds no file. Move it with a command in bash.")
        self._moved_folders += ((each, target / each.relative_to(source)) for each in folders)
        for path in files:
            if await self._env.is_unsaved(path):
                raise ToolError(
                    f"{label(path)} has unsaved changes in the editor, so nothing was moved. "
                    "Ask the user to save it."
                )
            text, mode = await in_thread(read_exact, path)
            edit = self._changes.pop(path, None)
            moved = await in_thread(onto, edit, text) if edit else text
            self._add(FileChange(path, text, None, old_mode=mode))
            place = target / path.relative_to(source)
            self._add(FileChange(place, None, moved, new_mode=mode, moved_from=path))

    def action(self, result: Callable[[str], str]) -> Action | None:
        """`result` is given the names of the files that are edited in place, or ""."""
        changes = tuple(change for change in self._changes.values() if not change.is_empty)
        edited = [self._env.label(change.path) for change in changes if change.kind == "edit"]
        more = f" and {len(edited) - _MOST_NAMED} more" if len(edited) > _MOST_NAMED else ""

        def once_landed() -> str:
            for old, new in reversed(self._moved_folders):
                with suppress(OSError):
                    new.mkdir(parents=True, exist_ok=True)
                    new.chmod(old.stat().st_mode)
                    old.rmdir()
            return result(", ".join(edited[:_MOST_NAMED]) + more)

        paths = tuple(change.path for change in changes)
        return (
            Action("edit", paths=paths, several=changes, once_landed=once_landed) if paths else None
        )

    def _add(self, change: FileChange) -> None:
        self._changes[change.path] = change
        self._size += len(change.before or "")
        if self._size > MOST_BYTES or len(self._changes) > 2 * MOST_FILES:
            raise ToolError(_TOO_MUCH)


def _all_under(source: Path) -> tuple[list[Path], list[Path]]:
    """The files and links, and the folders with each before what it holds."""
    files, folders, pending = [], [], [source]
    while pending:
        path = pending.pop()
        if path.is_dir() and not path.is_symlink():
            folders.append(path)
            try:
                pending += sorted(path.iterdir(), reverse=True)
            except OSError as error:
                raise ToolError(f"Cannot list {path}: {error.strerror}.") from None
        else:
            files.append(path)
        if len(files) > MOST_FILES:
            raise ToolError(_TOO_MUCH)
    return files, folders
