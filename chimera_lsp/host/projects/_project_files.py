"""What a project's .chimera/ folder holds at one moment, and what it would do."""

import hashlib
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from chimera_lsp._system.folders import PROJECT_FOLDER
from chimera_lsp._values import limits
from chimera_lsp._values.errors import ChimeraError
from chimera_lsp._values.markdown import fenced
from chimera_lsp.host.projects._assembly import checked
from chimera_lsp.permissions._script import read_script
from chimera_lsp.permissions._wrappers import program_of, runs_module
from chimera_lsp.settings._layers import CONFIG_FILE, Layer, layer_from_toml

_MOST_FILES = 2000
_CLUTTER = re.compile(r"__pycache__|\.DS_Store|\.\w+_cache|.*(\.sw[a-p]|~)|\.?#.*")
_SCRIPT = re.compile(r".*\.(sh|bash|py|[cm]?[jt]s|rb|pl|lua)")
_INTERPRETER = re.compile(
    r"(python|ruby|perl|lua|php)[\d.]*|(ba|z|da|k|fi)?sh|node|deno|bun|tsx|ts-node|source|\."
)
_PROJECT_VARIABLE = re.compile(
    r"\$\{?(\w+_PROJECT_DIR|PWD)\b\}?|\$\((pwd|git rev-parse --show-toplevel)\)"
)


def files_under(folder: Path) -> list[Path]:
    """Every file, through links too, since that is how they would be loaded."""
    found: list[Path] = []
    for visited, (parent, folders, names) in enumerate(os.walk(folder, followlinks=True)):
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        found += (Path(parent, name) for name in sorted(names) if not _is_clutter(name))
        if visited + len(found) > _MOST_FILES:
            raise ChimeraError(f"{folder} holds over {_MOST_FILES:,} files, so it is not used.")
    return found


def _is_clutter(name: str) -> bool:
    return _CLUTTER.fullmatch(name) is not None and not name.endswith((".py", ".md"))


@dataclass(frozen=True)
class ProjectFiles:
    root: Path
    contents: dict[Path, bytes]
    """The folder's files, and the scripts elsewhere in the project that its settings run."""

    @classmethod
    def read(cls, root: Path) -> "ProjectFiles":
        paths = files_under(root / PROJECT_FOLDER)
        sizes = (os.path.getsize(path) for path in paths if os.path.isfile(path))
        if sum(sizes) > limits.PROJECT_CONFIG_BYTES:
            limit = limits.PROJECT_CONFIG_BYTES // limits.MIB
            raise ChimeraError(f"{PROJECT_FOLDER}/ holds over {limit} MiB, so it is not used.")
        contents = _read_all(paths, Path.read_bytes)
        scripts = [path for path in cls(root, contents).scripts if path not in contents]
        return cls(root, contents | _read_all(scripts, _text_or_digest))

    @property
    def folder(self) -> Path:
        return self.root / PROJECT_FOLDER

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for path, content in sorted(self.contents.items()):
            digest.update(os.fsencode(path.relative_to(self.root)) + b"\0")
            digest.update(hashlib.sha256(content).digest())
        return digest.hexdigest()

    @cached_property
    def layer(self) -> Layer:
        path = self.folder / CONFIG_FILE
        return checked(layer_from_toml(path, self.contents.get(path, b"")))

    @cached_property
    def scripts(self) -> list[Path]:
        settings = self.layer.settings
        servers = (each for each in settings.mcp_servers.values() if each.command)
        lines = [hook.command for hook in settings.hooks]
        lines += [shlex.join([each.command or "", *each.args]) for each in servers]
        named = (name for line in lines for name in _scripts_in(line))
        paths = (Path(os.path.normpath(self.root / name)) for name in named if "\0" not in name)
        return [path for path in dict.fromkeys(paths) if path.is_relative_to(self.root)]

    def within(self, name: str) -> dict[Path, bytes]:
        return {p: c for p, c in self.contents.items() if p.is_relative_to(self.folder / name)}

    def differences(self, other: "ProjectFiles") -> set[Path]:
        paths = {*self.contents, *other.contents}
        return {path for path in paths if self.contents.get(path) != other.contents.get(path)}

    def summary(self) -> str:
        settings = self.layer.settings
        plugins = [path.name for path in self.within("plugins") if path.suffix == ".py"]
        others = sorted(settings.model_fields_set - {"hooks", "mcp_servers", "permissions"})
        effects = {
            "run the plugin code in": plugins,
            "run the hooks": [hook.command for hook in settings.hooks],
            "use the MCP servers": [
                server.url or shlex.join([server.command or "", *server.args])
                for server in settings.mcp_servers.values()
            ],
            "set": [_described(name, getattr(settings, name)) for name in others],
            "allow": settings.permissions.allow,
            "ask or deny for": settings.permissions.ask + settings.permissions.deny,
            "add the commands": [f"/{path.stem}" for path in self.within("commands")],
        }
        listed = [f"{effect} {', '.join(items)}" for effect, items in effects.items() if items]
        return "; ".join(listed) or "do nothing as it is now"

    def detail(self) -> str:
        return "\n\n".join(
            f"{path.relative_to(self.root)}:\n{fenced(content.decode('utf-8-sig', 'replace'))}"
            for path, content in self.contents.items()
        )


def _described(name: str, value: object) -> str:
    # A header's value is often a key.
    if name == "headers" and isinstance(value, dict):
        return f"the headers {' and '.join(value)}"
    return f"{name} = {value}"


def _read_all(paths: list[Path], read: Callable[[Path], bytes]) -> dict[Path, bytes]:
    try:
        return {path: read(path) for path in paths if os.path.isfile(path)}
    except OSError as error:
        raise ChimeraError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _text_or_digest(path: Path) -> bytes:
    """A hook may run a program such as .venv/bin/ruff, which is watched but cannot be shown."""
    with path.open("rb") as file:
        head = file.read(limits.MIB)
        if len(head) < limits.MIB and b"\0" not in head:
            return head
        file.seek(0)
        return (
            f"A program with the SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()}".encode()
        )


def _scripts_in(line: str) -> Iterator[str]:
    """The files that a command line runs, as against those that it only works on."""
    script = read_script(_PROJECT_VARIABLE.sub(".", line))
    commands = script.commands + script.wrapped
    folders = [".", *(each[-1].text for each in commands if program_of(each) == "cd")]
    for command in commands:
        program, *arguments = (word.text for word in command)
        names = [program] if "/" in program or _SCRIPT.fullmatch(program) else []
        if runs_module(command):
            module = arguments[1].replace(".", "/")
            names += [f"{module}.py", f"{module}/__main__.py"]
        elif _INTERPRETER.fullmatch(program_of(command)):
            operands = [word for word in arguments if not word.startswith("-")]
            names += [*operands[:1], *[word for word in operands if _SCRIPT.fullmatch(word)][:1]]
        yield from (os.path.join(folder, name) for folder in folders for name in names)
