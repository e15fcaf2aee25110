"""Adds the server to Helix's languages, beside the servers that each already has."""

import os
import shutil
import tomllib
from pathlib import Path
from typing import Literal

from chimera_lsp._system.folders import write_private
from chimera_lsp._values.changes import BOM, plain, usual_ending, with_ending
from chimera_lsp._values.errors import ChimeraError
from chimera_lsp.cli.setup._helix_defaults import built_in_languages
from chimera_lsp.cli.setup._helix_languages import SERVER, with_chimera


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "helix"


def setup_helix(source: Path, server_command: list[str]) -> None:
    path = _config_folder() / "languages.toml"
    before, after = _texts(path, source, server_command)
    if after != before:
        _replace(path, after)
    for query, target in _queries(source).items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(query, target)
    print(f"Chimera is {'already' if after == before else 'now'} in {path}")
    print('Restart Helix, then try :lsp-workspace-command chimera.run "what does this project do?"')


def helix_status(source: Path, server_command: list[str]) -> Literal["missing", "stale", "current"]:
    before, after = _texts(_config_folder() / "languages.toml", source, server_command)
    if SERVER not in tomllib.loads(plain(before)).get("language-server", {}):
        return "missing"
    return "current" if after == before else "stale"


def _texts(path: Path, source: Path, server_command: list[str]) -> tuple[str, str]:
    """The file as it is, and as it should be."""
    built_in = built_in_languages()
    shipped = (source / "languages.toml").read_text(encoding="utf-8")
    try:
        before = path.read_bytes().decode() if path.exists() else ""
        after = with_chimera(before, shipped, server_command, built_in)
    except UnicodeDecodeError:
        raise ChimeraError(f"{path} is left alone, because it is not UTF-8 text.") from None
    except ChimeraError as error:
        raise ChimeraError(f"{path} is left alone, because {error}") from None
    if after == plain(before):
        return before, before
    return before, BOM * before.startswith(BOM) + with_ending(after, usual_ending(before))


def _replace(path: Path, text: str) -> None:
    real = path.resolve()  # a link into the user's dotfiles stays one
    mode = real.stat().st_mode if real.exists() else 0o644
    if not mode & 0o200 or (real.exists() and not os.access(real, os.W_OK)):
        raise ChimeraError(f"{path} is read-only. Make it writable, then run this again.")
    write_private(real, text)
    real.chmod(mode)


def _queries(source: Path) -> dict[Path, Path]:
    """The files that colour the pages, and where Helix looks for each."""
    runtime = _config_folder() / "runtime"
    return {query: runtime / query.relative_to(source) for query in source.glob("queries/*/*.scm")}
