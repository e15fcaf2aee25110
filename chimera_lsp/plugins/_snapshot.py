"""A plugin's source files as they were at one moment."""

import ast
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType

Stamps = dict[Path, tuple[int, ...]]
Copies = Mapping[Path, bytes]
"""Trusted contents, which stand in for what is on disk."""
Vet = Callable[[Path, bytes], None]
"""Raises unless a file with this content may run."""

# Two writes within one tick of the file system's clock can leave equal stamps.
_CLOCK_TICK_NS = 15_000_000
_NEVER_HELPERS = sys.stdlib_module_names | {"chimera_lsp"}


def stamp_of(path: str | Path) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode


def _python_files(entry: Path) -> Iterator[Path]:
    if entry.suffix == ".py":
        yield entry
    for folder, subfolders, names in os.walk(entry):
        subfolders[:] = [n for n in subfolders if n.isidentifier() and n != "__pycache__"]
        yield from (Path(folder, n) for n in names if n.endswith(".py") and n[0] != ".")


def _stamps_under(entry: Path) -> Stamps:
    stamps = ((path, stamp_of(path)) for path in _python_files(entry))
    return {path: stamp for path, stamp in stamps if stamp and stat.S_ISREG(stamp[-1])}


def _copied(entry: Path, copies: Copies) -> Stamps:
    """No file on disk has these stamps, so the copy gives way once the disk may be read."""
    inside = (path for path in copies if path.suffix == ".py" and path.is_relative_to(entry))
    return {
        path: ()
        for path in inside
        if all(map(str.isidentifier, path.relative_to(entry).parent.parts)) and path.name[0] != "."
    }


def module_name(entry: Path) -> str:
    return entry.name.removesuffix(".py").replace(".", "_")


class Snapshot:
    """A file or package, and the modules beside it that it imports.

    Imports are served from here, never from the disk or a `.pyc`. So a running plugin cannot pick
    up half of an edit, or text that arrived after its project was trusted.
    """

    def __init__(self, entry: Path, helper_suffixes: tuple[str, ...]) -> None:
        self.entry = entry
        self.main_file = entry if entry.suffix == ".py" else entry / "__init__.py"
        self.files: set[Path] = set()
        self.texts: list[bytes] = []
        self.modules: dict[str, tuple[Path, CodeType]] = {}
        """By dotted name, counted from the folder that holds the entry."""
        self._helper_suffixes = helper_suffixes
        self._stamps: dict[Path, Stamps] = {}

    def read(self, vet: Vet, copies: Copies | None = None) -> None:
        """Compile every file. What was read before a failure is still watched."""
        waiting = [self.entry]
        while waiting:
            entry = waiting.pop()
            if entry in self._stamps:
                continue
            stamps = _settled_stamps(entry) if copies is None else _copied(entry, copies)
            # Replaced whole, because `is_stale` may be reading it on another thread.
            self._stamps = {**self._stamps, entry: stamps}
            self.files.update(stamps)
            for path in sorted(stamps):
                if copies is None:
                    vet(path, content := path.read_bytes())
                else:
                    content = copies[path]
                self.texts.append(content)
                for name in self._compile(entry, path, content) - _NEVER_HELPERS:
                    waiting += [entry.with_name(name + end) for end in self._helper_suffixes]

    def is_stale(self) -> bool:
        return any(_stamps_under(entry) != stamps for entry, stamps in self._stamps.items())

    def top_names(self) -> set[str]:
        return {name.partition(".")[0] for name in self.modules}

    def _compile(self, entry: Path, path: Path, content: bytes) -> set[str]:
        """Returns the names that the file may import from beside the entry."""
        tree = ast.parse(content, path)
        inner = [] if path == entry else list(path.relative_to(entry).with_suffix("").parts)
        name = ".".join([module_name(entry), *inner]).removesuffix(".__init__")
        self.modules[name] = path, compile(tree, path, "exec", dont_inherit=True)
        return {name.partition(".")[0] for name in _imported_names(tree, depth=len(inner) + 1)}


def _imported_names(tree: ast.AST, depth: int) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, depth):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from names


def _settled_stamps(entry: Path) -> Stamps:
    """Stamps that any later write is sure to change."""
    stamps = _stamps_under(entry)
    age = time.time_ns() - max((stamp[0] for stamp in stamps.values()), default=0)
    if 0 <= age < _CLOCK_TICK_NS:
        time.sleep((_CLOCK_TICK_NS - age) / 1e9)
    return stamps
