"""What tools see of the world: files and a shell."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from chimera_lsp import _limits
from chimera_lsp._changes import FileChange
from chimera_lsp._errors import ToolError
from chimera_lsp._threads import run_sync

StrPath = str | os.PathLike[str]
Hides = Callable[[Path], bool]


@dataclass(frozen=True, slots=True)
class CommandResult:
    output: str
    """Standard output and error as they came; past the limit, the head, a note and the tail."""
    exit_code: int | None
    """None if the command was stopped at its timeout."""


@dataclass(frozen=True, slots=True)
class Found:
    lines: list[str]
    """Paths relative to the working folder; for a search, `path:line:text`."""
    truncated: bool


class Environment(ABC):
    """Public: `workdir`, and `read_file`, `write_file` and `run_command` with their async forms."""

    def __init__(self, workdir: StrPath) -> None:
        self.workdir = Path(workdir).expanduser().resolve()

    def read_file(self, path: StrPath) -> str:
        return run_sync(self.async_read_file(path))

    def write_file(self, path: StrPath, content: str) -> None:
        run_sync(self.async_write_file(path, content))

    def run_command(self, command: str, timeout: float = _limits.COMMAND_SECONDS) -> CommandResult:
        return run_sync(self.async_run_command(command, timeout))

    async def async_read_file(self, path: StrPath) -> str:
        text = await self._load(self._resolve(path))
        if text is None:
            raise FileNotFoundError(f"{path} does not exist")
        return text

    async def async_write_file(self, path: StrPath, content: str) -> None:
        resolved = self._resolve(path)
        await self._commit(FileChange(resolved, await self._load(resolved), content))

    async def async_run_command(
        self, command: str, timeout: float = _limits.COMMAND_SECONDS
    ) -> CommandResult:
        return await self._execute(command, timeout, lambda text: None)

    # The rest is for the package's own tools.

    def _resolve(self, path: StrPath) -> Path:
        """The real path, links followed, dangling ones too."""
        try:
            return Path(os.path.realpath(self.workdir / os.path.expanduser(path)))
        except ValueError as error:
            raise ToolError(f"{os.fspath(path)!r} is not a valid path: {error}.") from None

    def _label(self, path: Path) -> str:
        """How a path is shown: relative inside the working folder, else whole."""
        inside = path.is_relative_to(self.workdir)
        return (path.relative_to(self.workdir) if inside else path).as_posix()

    def _moved_to(self, workdir: Path) -> Self:
        moved = copy.copy(self)
        moved.workdir = workdir
        return moved

    def _unsaved_texts(self) -> Mapping[Path, str]:
        """Texts that stand in for what is on disk."""
        return {}

    async def _is_unsaved(self, path: Path) -> bool:
        return False

    def _unsaved_edits(self) -> list[Path]:
        """Files whose edits by the agent a command would not see."""
        return []

    async def _watch_errors(self, change: FileChange) -> Callable[[], Awaitable[list[str]]] | None:
        """Call before a change. What it returns lists, afterwards, the errors that it brought."""
        return None

    @abstractmethod
    async def _load(self, path: Path) -> str | None:
        """A file's exact text, BOM and line endings included, or None if it is absent.

        Bytes that are not UTF-8 arrive as surrogates. Raises ToolError for anything else that is
        not a text file within the size limit.
        """

    @abstractmethod
    async def _commit(self, change: FileChange) -> str | None:
        """Make the change whole or not at all, and return what the model should know about it.

        Raises ConflictError unless the file still holds `change.before`.
        """

    @abstractmethod
    async def _execute(
        self, command: str, timeout: float, on_output: Callable[[str], None]
    ) -> CommandResult: ...

    @abstractmethod
    async def _search(
        self, pattern: str, path: Path, glob: str | None, *, hides: Hides, limit: int
    ) -> Found: ...

    @abstractmethod
    async def _list_files(
        self, path: Path, glob: str | None, *, hides: Hides, limit: int
    ) -> Found: ...
