"""This machine's disk and shell."""

import os
from collections.abc import Callable
from pathlib import Path

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.changes import FileChange
from chimera_lsp._values.errors import ToolError
from chimera_lsp._values.messages import IMAGE_BYTES, Image
from chimera_lsp.env import _disk, _search, _shell
from chimera_lsp.env._backend import Backend, CommandResult, Found, Query

_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")


def _read_image(path: Path) -> Image | None:
    try:
        with path.open("rb") as file:
            return Image.of(file.read(IMAGE_BYTES + 1))
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None


class DiskBackend(Backend):
    """Reads, writes and runs commands on this machine, from `workdir`."""

    async def load(self, path: Path) -> str | None:
        if _disk.is_quick_to_read(path):
            return _disk.read_text(path)
        return await in_thread(_disk.read_text, path)

    async def load_image(self, path: Path) -> Image | None:
        if path.suffix.lower() not in _IMAGE_ENDINGS or not os.path.isfile(path):
            return None
        return await in_thread(_read_image, path)

    async def commit(self, change: FileChange) -> str | None:
        await in_thread(_disk.commit, change)
        return None

    async def execute(
        self, command: str, timeout: float, on_output: Callable[[str], None]
    ) -> CommandResult:
        return await _shell.execute(command, self.workdir, timeout, on_output)

    async def find(self, query: Query) -> Found:
        return await _search.find(query, self.label(query.path), dict(self.unsaved_texts()))
