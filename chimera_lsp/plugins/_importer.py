"""Serves imports from snapshots."""

import builtins
import importlib
import itertools
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from chimera_lsp.plugins._snapshot import Snapshot, module_name

_numbers = itertools.count(1)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: Path, code: CodeType, own_builtins: object) -> None:
        super().__init__(name, str(path))
        self._code = code
        self._builtins = own_builtins

    def get_code(self, fullname: str) -> CodeType:
        return self._code

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)


class Modules:
    """One version of an installed plugin's modules, under their real names."""

    def __init__(self, snapshot: Snapshot, parent: str) -> None:
        self._snapshot = snapshot
        self._prefix = f"{parent}." if parent else ""
        self._roots = {self._prefix + name for name in snapshot.top_names()}
        self._builtins = vars(builtins)
        self._displaced_modules: dict[str, ModuleType] = {}
        self._displaced_owners: dict[str, Modules] = {}

    def import_module(self, name: str, *, afresh: bool) -> ModuleType:
        """Unless `afresh`, modules that the program itself has imported are used as they are."""
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        owners = _finder.owners
        self._displaced_owners = {root: owners[root] for root in self._roots if root in owners}
        if afresh or self._displaced_owners:
            self._displaced_modules = self._evict()
        owners.update(dict.fromkeys(self._roots, self))
        return importlib.import_module(name)

    def abandon(self) -> None:
        """This version failed: put back what it displaced."""
        if any(_finder.owners.get(root) is self for root in self._roots):
            self._evict()
            sys.modules.update(self._displaced_modules)
            for root in self._roots:
                _finder.owners.pop(root, None)
            _finder.owners.update(self._displaced_owners)

    def adopt(self) -> None:
        """This version runs, so the one before it will not be needed again."""
        self._displaced_modules, self._displaced_owners = {}, {}

    def retire(self) -> None:
        """This version has stopped. Other code may use an installed module, so it stays."""

    def find_spec(self, fullname: str) -> ModuleSpec | None:
        found = self._snapshot.modules.get(fullname.removeprefix(self._prefix))
        if found is None:
            return None
        loader = _Loader(fullname, *found, self._builtins)
        return spec_from_file_location(fullname, found[0], loader=loader)

    def _evict(self) -> dict[str, ModuleType]:
        prefixes = tuple(f"{root}." for root in self._roots)
        names = [name for name in list(sys.modules) if f"{name}.".startswith(prefixes)]
        return {name: sys.modules.pop(name) for name in names}


class PrivateModules(Modules):
    """One version of a plugin from a folder, inside a package that nothing else knows."""

    def __init__(self, snapshot: Snapshot) -> None:
        package = f"_chimera_plugin_{next(_numbers)}"
        super().__init__(snapshot, package)
        self._roots = {package}
        self._builtins = {**vars(builtins), "__import__": self._import}
        self._local_names = snapshot.top_names() - sys.stdlib_module_names - {"chimera_lsp"}
        if snapshot.entry.suffix == ".py":
            # So that a plugin in redis.py can import the library redis.
            self._local_names.discard(module_name(snapshot.entry))

    def import_module(self, name: str, *, afresh: bool) -> ModuleType:
        return super().import_module(self._prefix + name, afresh=False)

    def retire(self) -> None:
        self.abandon()

    def find_spec(self, fullname: str) -> ModuleSpec:
        if spec := super().find_spec(fullname):
            return spec
        name = fullname.removeprefix(self._prefix)
        if fullname in self._roots or any(m.startswith(f"{name}.") for m in self._snapshot.modules):
            return ModuleSpec(fullname, None, is_package=True)
        # Returning None would let Python look on the disk.
        raise ModuleNotFoundError(f"No module named '{name}'", name=fullname)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Lets a plain `import helper` find the plugin's own copy, with sys.path untouched."""
        top = name.partition(".")[0]
        if level or top not in self._local_names:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(self._prefix + name, globals, locals, fromlist)
        return module if fromlist else sys.modules[self._prefix + top]


class _Finder:
    def __init__(self) -> None:
        self.owners: dict[str, Modules] = {}

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        name = fullname
        while name and name not in self.owners:
            name = name.rpartition(".")[0]
        owner = self.owners.get(name)
        return owner.find_spec(fullname) if owner else None


_finder = _Finder()
