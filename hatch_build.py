"""Puts the built VS Code extension in the wheel, so that `setup vscode` needs no Node.js."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_IN_WHEEL = "chimera_lsp/_editors/vscode/prebuilt.vsix"
_STEPS = (
    ("ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=0"),
    ("run", "package"),
)
_STEP_SECONDS = 300


class ExtensionHook(BuildHookInterface):
    _scratch: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        npm = shutil.which("npm")
        if version == "editable" or npm is None:
            return
        try:
            build_data["force_include"][str(self._build(npm))] = _IN_WHEEL
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(f"`setup vscode` will have to build the extension: {error}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _build(self, npm: str) -> Path:
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        build = Path(self._scratch.name, "extension")
        leftovers = shutil.ignore_patterns("node_modules", "dist", "*.vsix")
        shutil.copytree(Path(self.root, "editors", "vscode"), build, ignore=leftovers)
        for step in _STEPS:
            subprocess.run(
                [npm, *step], cwd=build, stdin=subprocess.DEVNULL, check=True, timeout=_STEP_SECONDS
            )
        return (build / "chimera-lsp.vsix").resolve(strict=True)
