"""One command's place in the sandbox."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chimera_lsp._system.folders import data_folder, make_private_folder
from chimera_lsp._values import limits
from chimera_lsp.env._backend import Backend
from chimera_lsp.permissions._reach import Access
from chimera_lsp.sandbox._view import View


@dataclass(frozen=True)
class Confinement:
    access: Access
    view: View
    wrapper: list[str]
    variables: dict[str, str]
    unsaved: list[Path]
    """The files for which it sees a buffer's text."""
    intruders: Callable[[], list[Path]]
    """What has since appeared where it may not write. Only what exists can be locked."""

    def tidy(self, env: Backend, seconds_in_background: float = 0) -> str | None:
        """Deal with the intruders once the command has ended, and say how. Blocks."""

        def is_open(path: Path) -> bool:
            return any(map(env.is_open, [path, *path.glob("*")]))

        if not (paths := [path for path in self.intruders() if not is_open(path)]):
            return None
        names = ", ".join(map(env.label, paths))
        # After so long they are as likely to be the user's.
        if seconds_in_background > limits.COMMAND_SECONDS:
            return f"{names} appeared while a background command ran. Check it, if it is not yours."
        return f"A sandboxed command may not create {names}, {_set_aside(paths)}"


class Inventory:
    """The locked paths at one moment."""

    def __init__(self, paths: list[str]) -> None:
        self._marks = {mark for path in paths for mark in _marks(path)}

    def lacks(self, path: str) -> bool:
        """Whether it is new: neither a known path, nor a known file whose folder has moved."""
        marks = _marks(path)
        return bool(marks) and self._marks.isdisjoint(marks)


def _marks(path: str) -> list[object]:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if os.path.islink(path):
            return [(path, os.readlink(path))]
        return [path, (status.st_dev, status.st_ino)]
    return []


def _set_aside(paths: list[Path]) -> str:
    """They are kept, since the user may have made one meanwhile."""
    try:
        make_private_folder(parent := data_folder() / "set-aside")
        folder = Path(tempfile.mkdtemp(dir=parent, prefix=""))
        for path in paths:
            make_private_folder((kept := folder / path.relative_to("/")).parent)
            shutil.move(path, kept)
    except OSError as error:
        return f"and it could not be moved away ({error.strerror}). Check it, or remove it."
    return f"so it was moved to {folder}."
