"""The small public face of a Backend."""

import copy
from pathlib import Path

from chimera_lsp._system.threads import run_sync
from chimera_lsp._values import limits
from chimera_lsp._values.changes import FileChange
from chimera_lsp.env._backend import Backend, CommandResult, StrPath
from chimera_lsp.env._local import DiskBackend


class Environment:
    """Files and a shell, from `workdir`. In an editor, an open file is its buffer."""

    def __init__(self, workdir: StrPath) -> None:
        self._backend: Backend = DiskBackend(workdir)
        self._backend.face = self

    @property
    def workdir(self) -> Path:
        return self._backend.workdir

    @workdir.setter
    def workdir(self, folder: Path) -> None:
        self._backend.workdir = folder

    def read_file(self, path: StrPath) -> str:
        return run_sync(self.async_read_file(path))

    def write_file(self, path: StrPath, content: str) -> None:
        run_sync(self.async_write_file(path, content))

    def run_command(self, command: str, timeout: float = limits.COMMAND_SECONDS) -> CommandResult:
        return run_sync(self.async_run_command(command, timeout))

    async def async_read_file(self, path: StrPath) -> str:
        text = await self._backend.load(self._backend.resolve(path))
        if text is None:
            raise FileNotFoundError(f"{path} does not exist")
        return text

    async def async_write_file(self, path: StrPath, content: str) -> None:
        resolved = self._backend.resolve(path)
        await self._backend.commit(
            FileChange(resolved, await self._backend.load(resolved), content)
        )

    async def async_run_command(
        self, command: str, timeout: float = limits.COMMAND_SECONDS
    ) -> CommandResult:
        return await self._backend.execute(command, timeout, lambda text: None)


class LocalEnvironment(Environment):
    """Reads, writes and runs commands on this machine, from `workdir`."""

    def __init__(self, workdir: StrPath = ".") -> None:
        super().__init__(workdir)


def backend_of(environment: Environment) -> Backend:
    return environment._backend


def face_of(backend: Backend) -> Environment:
    """The backend as user code gets it."""
    face = backend.face if isinstance(backend.face, Environment) else LocalEnvironment("/")
    if backend_of(face) is not backend:
        face = copy.copy(face)
        face._backend = backend
    return face
