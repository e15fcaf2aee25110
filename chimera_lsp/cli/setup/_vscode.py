"""Builds the VS Code extension from its sources and installs it."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from chimera_lsp._system.folders import data_folder, make_private_folder
from chimera_lsp._values.errors import ChimeraError

_EDITORS = ("code", "codium", "code-insiders", "cursor", "code-server")
_EXTENSION_ID = "chimera-lsp.chimera-lsp"
_PACKAGE = "chimera-lsp.vsix"
_OLDEST_NODE = 20
_STEP_SECONDS = 600
_LIST_SECONDS = 60
_LAST_LINES = 15


def setup_vscode(source: Path, server_command: list[str]) -> None:
    package = _build(source, server_command)
    editor = _editor()
    if editor is None:
        print(f"None of {', '.join(_EDITORS)} is on PATH, so the extension is not installed yet.")
        print(f"In VS Code, run 'Extensions: Install from VSIX...' and choose {package}")
        return
    print(f"Installing it with {editor}", flush=True)
    _run(
        [editor, "--install-extension", str(package), "--force"],
        fix=f"In VS Code, run 'Extensions: Install from VSIX...' and choose {package}",
    )
    print("Installed. Reload any open window, then press Ctrl+Alt+A for the chat.")


def vscode_status() -> str | None:
    """The installed extension's version, "" if there is none, or None with no editor on PATH."""
    editor = _editor()
    if editor is None:
        return None
    try:
        listed = _run([editor, "--list-extensions", "--show-versions"], seconds=_LIST_SECONDS)
    except ChimeraError:
        return ""
    versions = dict(line.strip().partition("@")[::2] for line in listed.splitlines())
    return versions.get(_EXTENSION_ID, "")


def _editor() -> str | None:
    return next(filter(None, map(shutil.which, _EDITORS)), None)


def _build(source: Path, server_command: list[str]) -> Path:
    _require_node()
    package = data_folder() / _PACKAGE
    print("Building the extension with npm", flush=True)
    try:
        with tempfile.TemporaryDirectory(prefix="chimera-lsp-vscode-") as scratch:
            build = Path(scratch, "extension")
            leftovers = shutil.ignore_patterns("node_modules", "dist", "*.vsix")
            shutil.copytree(source, build, ignore=leftovers, copy_function=shutil.copyfile)
            (build / "server-command.json").write_text(json.dumps(server_command), "utf-8")
            _run(
                ["npm", "ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"],
                build,
                fix="Check that npm can reach its registry, then run this again.",
            )
            _run(["npm", "run", "package"], build, fix="Reinstall chimera-lsp and run this again.")
            make_private_folder(package.parent)
            shutil.copyfile(build / _PACKAGE, package)
    except OSError as error:
        raise ChimeraError(f"The extension could not be built: {error}") from error
    return package


def _require_node() -> None:
    fix = f"Install Node.js {_OLDEST_NODE} or newer, with npm, then run this again."
    for program in ("node", "npm"):
        if shutil.which(program) is None:
            raise ChimeraError(
                f"Building the extension needs {program}, which is not on PATH. {fix}"
            )
    version = _run(["node", "--version"], fix=fix).strip()
    major = version.removeprefix("v").partition(".")[0]
    if major.isdigit() and int(major) < _OLDEST_NODE:
        raise ChimeraError(f"Node.js {version} is too old to build the extension. {fix}")


def _run(
    command: list[str], folder: Path | None = None, *, fix: str = "", seconds: int = _STEP_SECONDS
) -> str:
    shown = " ".join(command)
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise ChimeraError(f"'{shown}' did not finish within {seconds} s. {fix}") from None
    except OSError as error:
        raise ChimeraError(f"'{shown}' could not start: {error.strerror}. {fix}") from None
    if done.returncode != 0:
        last = (done.stdout + done.stderr).strip().splitlines()[-_LAST_LINES:]
        raise ChimeraError("\n".join([f"'{shown}' failed:", *last, fix]))
    return done.stdout
