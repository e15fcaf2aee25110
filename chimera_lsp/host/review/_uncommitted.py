"""What differs from the last commit, unsaved buffers included."""

import os
from contextlib import suppress
from pathlib import Path

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.changes import FileChange, plain, same_content
from chimera_lsp._values.errors import ToolError
from chimera_lsp.env._backend import Backend
from chimera_lsp.tools._git import git


async def changed_files(env: Backend) -> list[Path]:
    """Those in the working folder. Links are left out, since they may lead anywhere."""
    root = env.workdir
    try:
        await git(root, "rev-parse", "--git-dir")
    except ToolError as error:
        raise ToolError(f"Uncommitted changes need git. Review a file instead. {error}") from None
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
    with suppress(ToolError):
        committed = await git(env.workdir, "cat-file", "blob", f"HEAD:./{label}")
    if same_content(committed, now):
        return ""
    change = FileChange(path, committed and plain(committed), now and plain(now))
    return await in_thread(change.diff, label)
