"""Installs the checkout in a private environment, and carries on inside it."""

import argparse
import hashlib
import os
import sys
from pathlib import Path

from common import CACHE, CHECKOUT, HERE, cache_lock, pip_install, run, run_main, say

ENVIRONMENT = CACHE / "environments" / hashlib.sha256(os.fsencode(CHECKOUT)).hexdigest()[:12]
STAMP = ENVIRONMENT / "installed"


def wanted_stamp() -> str:
    wanted = [(CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    return hashlib.sha256(b"".join(wanted)).hexdigest()


def install() -> Path:
    python = ENVIRONMENT / "bin" / "python"
    with cache_lock():
        if not (python.exists() and STAMP.exists() and STAMP.read_text() == wanted_stamp()):
            say(f"Installing Chimera LSP in {ENVIRONMENT}.")
            run(
                *(sys.executable, "-m", "venv", "--clear", ENVIRONMENT),
                failure="Python could not make an environment. "
                "On Debian and Ubuntu, install the python3-venv package.",
            )
            pip_install(python, "--editable", CHECKOUT)
            STAMP.write_text(wanted_stamp())
    return python


def main(_: argparse.Namespace) -> int:
    python = install()
    os.execv(python, [str(python), "-B", str(HERE / "session.py"), *sys.argv[1:]])


if __name__ == "__main__":
    run_main(main)
