"""Where the user's settings and stored data live, and how the latter are written."""

import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

PROJECT_FOLDER = ".chimera"


def _home() -> Path | None:
    home = os.environ.get("CHIMERA_LSP_HOME")
    return Path(home).expanduser().absolute() if home else None


def is_relocated() -> bool:
    """Whether CHIMERA_LSP_HOME holds everything, credentials too."""
    return _home() is not None


def config_folder() -> Path:
    """Holds config.toml, AGENTS.md, plugins/ and commands/."""
    return _home() or platformdirs.user_config_path("chimera-lsp", appauthor=False)


def data_folder() -> Path:
    home = _home()
    return home / "data" if home else platformdirs.user_data_path("chimera-lsp", appauthor=False)


def project_data_folder(root: Path) -> Path:
    """What is stored about a project stays outside it, where a clone cannot supply it."""
    digest = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:16]
    return data_folder() / "projects" / digest


def make_private_folder(folder: Path) -> None:
    """Create the folder and its missing parents, for the owner only."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_private(path: Path, text: str) -> None:
    """Replace a stored file in one step, readable by the owner only."""
    make_private_folder(path.parent)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".writing-")
    try:
        with open(descriptor, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def stamp(path: str | Path) -> tuple[int, ...] | None:
    """Changes whenever the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
