"""What differs from the last commit, unsaved buffers included."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.changes import FileChange, plain, same_content
from chimera_lsp._values.errors import ToolError
from chimera_lsp.env._backend import Backend
from chimera_lsp.tools._git import git


async def changed_files(folders: Iterable[Path], env: Backend) -> list[Path]:
    """Links are left out, since they may lead anywhere."""
    repositories, failure = [], None
    for folder in dict.fromkeys(folders):
        try:
            await git(folder, "rev-parse", "--git-dir")
            repositories.append(folder)
        except ToolError as error:
            failure = failure or error
    if not repositories:
        raise ToolError(f"Uncommitted changes need git. Review a file instead. {failure}")
    return list(dict.fromkeys([p for each in repositories for p in await _changed_in(each, env)]))


async def _changed_in(root: Path, env: Backend) -> list[Path]:
    names = await git(root, "ls-files", "-z", "--others", "--modified", "--exclude-standard")
    names += await git(root, "diff", "-z", "--cached", "--name-only", "--no-renames", "--relative")
    paths = {root / name for name in names.split("\0") if name}
    if unsaved := {path for path in env.unsaved_texts() if path.is_relative_to(root)} - paths:
        tracked = (await git(root, "ls-files", "-z")).split("\0")
        paths |= unsaved & {root / name for name in tracked}
    return sorted(path for path in paths if Path(os.path.realpath(path)) == path)


async def diff_of(path: Path, env: Backend) -> str:
    """Empty if the file is as committed. Raises ToolError if it is not a text file."""
    label, now, committed = env.label(path), await env.load(path), None
    folder = next(parent for parent in path.parents if parent.is_dir())
    with suppress(ToolError):
        committed = await git(folder, "cat-file", "blob", f"HEAD:./{path.relative_to(folder)}")
    if same_content(committed, now):
        return ""
    change = FileChange(path, committed and plain(committed), now and plain(now))
    return await in_thread(change.diff, label)
