"""Finds a Neovim that is new enough, and starts it without the user's own configuration."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from common import CHECKOUT, HERE, CondaProgram, Stop

OLDEST = "0.11"
NVIM = CondaProgram(
    "nvim",
    f"nvim>={OLDEST}",
    f"Neovim {OLDEST} or newer is needed. Install it from https://neovim.io, or install "
    "micromamba or conda so that this script can.",
)


def _in_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def program(*, unattended: bool) -> str | Path:
    if not unattended and not _in_terminal():
        raise Stop("Neovim needs a terminal to ask you in. For an unattended run, add --yes.")
    if found := shutil.which("nvim"):
        check = [found, "--clean", "--headless", f"+exe has('nvim-{OLDEST}') ? 'quit' : 'cquit'"]
        if subprocess.run(check, stdin=subprocess.DEVNULL).returncode == 0:
            return found
    return NVIM.install()


def command(
    nvim: str | Path, server: str, settings: dict[str, object], prompt: str, *, allow_all: bool
) -> list[str]:
    plan = {
        "client": str(CHECKOUT / "editors" / "nvim"),
        "config": {"cmd": [server], "settings": settings},
        "prompt": prompt,
        "allow_all": allow_all,
    }
    return [
        *("env", f"CHIMERA_TRY={json.dumps(plan)}", str(nvim)),
        *(() if _in_terminal() else ["--headless"]),
        *("--clean", "-n", "-u", str(HERE / "init.lua"), "cart.py"),
    ]
