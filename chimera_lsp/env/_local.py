"""This machine's disk and shell."""

from collections.abc import Callable
from pathlib import Path

from chimera_lsp._changes import FileChange
from chimera_lsp._threads import in_thread
from chimera_lsp.env import _disk, _search, _shell
from chimera_lsp.env._environment import CommandResult, Environment, Found, Hides, StrPath


class LocalEnvironment(Environment):
    """Reads, writes and runs commands on this machine, from `workdir`."""

    def __init__(self, workdir: StrPath = ".") -> None:
        super().__init__(workdir)

    async def _load(self, path: Path) -> str | None:
        if _disk.is_quick_to_read(path):
            return _disk.read_text(path)
        return await in_thread(_disk.read_text, path)

    async def _commit(self, change: FileChange) -> str | None:
        await in_thread(_disk.commit, change)
        return None

    async def _execute(
        self, command: str, timeout: float, on_output: Callable[[str], None]
    ) -> CommandResult:
        return await _shell.execute(command, self.workdir, timeout, on_output)

    async def _search(
        self, pattern: str, path: Path, glob: str | None, *, hides: Hides, limit: int
    ) -> Found:
        query = _search.Query(pattern, path, glob, self._label(path), hides, limit)
        return await _search.find(query, dict(self._unsaved_texts()))

    async def _list_files(self, path: Path, glob: str | None, *, hides: Hides, limit: int) -> Found:
        query = _search.Query(None, path, glob, self._label(path), hides, limit)
        return await _search.find(query, dict(self._unsaved_texts()))
