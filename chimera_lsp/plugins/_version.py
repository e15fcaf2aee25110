"""One version of a plugin, and the attempt to make it from its source."""

from dataclasses import dataclass, replace
from typing import Self

from chimera_lsp.plugins._errors import NameTakenError, PluginError, Supervisor
from chimera_lsp.plugins._importer import Modules
from chimera_lsp.plugins._plugin import BasePlugin
from chimera_lsp.plugins._snapshot import Copies, Snapshot, Vet
from chimera_lsp.plugins._sources import Source, file_of, instantiate


@dataclass(frozen=True)
class Version:
    name: str
    plugin: BasePlugin
    supervisor: Supervisor
    attribute: str | None = None
    """What its module calls its class."""
    modules: Modules | None = None

    @classmethod
    def of(cls, plugin: BasePlugin) -> Self:
        file = file_of(plugin)
        supervisor = Supervisor(type(plugin).__name__, file, [file] if file else [])
        name = supervisor.call("load", _name_of, plugin)
        return cls(name, plugin, replace(supervisor, name=name))

    def deactivate(self) -> None:
        self.supervisor.call("deactivate", self.plugin.deactivate)

    def name_taken_by(self, other: "Version") -> PluginError:
        where = other.supervisor.main_file or "elsewhere"
        error = self.supervisor.error("load", f"a plugin of that name is loaded from {where}.")
        error.__cause__ = NameTakenError()
        return error

    def adopt(self) -> None:
        if self.modules:
            self.modules.adopt()

    def abandon(self) -> None:
        if self.modules:
            self.modules.abandon()

    def retire(self) -> None:
        if self.modules:
            self.modules.retire()


def _name_of(plugin: BasePlugin) -> str:
    name: object = plugin.name
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f'{type(plugin).__name__} needs a name, as in: name = "my-plugin"')
    return name


class Attempt:
    """What was last read from a source and, as a context manager, how that ended."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._snapshot: Snapshot | None = None
        self.error: PluginError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, PluginError):
            self.error = error

    @property
    def texts(self) -> list[bytes]:
        return self._snapshot.texts if self._snapshot else []

    def is_stale(self) -> bool:
        return self._snapshot is not None and self._snapshot.is_stale()

    def build(
        self, attribute: str | None, vet: Vet, *, afresh: bool = False, copies: Copies | None = None
    ) -> Version:
        """Compile the source, import it and make an instance. No running plugin is touched."""
        source = self._source
        snapshot, parent = Supervisor(source.name, None, ()).call("import", source.locate)
        self._snapshot = snapshot
        supervisor = Supervisor(source.name, snapshot.main_file, snapshot.files)
        supervisor.call("compile", snapshot.read, vet, copies)
        modules = source.modules(snapshot, parent)

        def make() -> Version:
            module = modules.import_module(source.module, afresh=afresh)
            plugin = instantiate(module, attribute)
            name = _name_of(plugin)
            known_as = next((k for k, v in vars(module).items() if v is type(plugin)), attribute)
            return Version(name, plugin, replace(supervisor, name=name), known_as, modules)

        try:
            return supervisor.call("import", make)
        except PluginError:
            modules.abandon()
            raise
