"""Adds the server to Helix's languages, beside the servers that each already has."""

import shutil
import tomllib
from pathlib import Path
from typing import Literal

from chimera_lsp._values.changes import plain
from chimera_lsp.cli.setup._helix_defaults import built_in_languages
from chimera_lsp.cli.setup._helix_languages import SERVER, with_chimera
from chimera_lsp.cli.setup._user_files import config_home, edited, replace


def _config_folder() -> Path:
    return config_home() / "helix"


def setup_helix(source: Path, server_command: list[str]) -> None:
    path = _config_folder() / "languages.toml"
    before, after = _texts(path, source, server_command)
    if after != before:
        replace(path, after)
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
    return edited(path, lambda text: with_chimera(text, shipped, server_command, built_in))


def _queries(source: Path) -> dict[Path, Path]:
    """The files that colour the pages, and where Helix looks for each."""
    runtime = _config_folder() / "runtime"
    return {query: runtime / query.relative_to(source) for query in source.glob("queries/*/*.scm")}
