"""What every part of scripts/try shares. Uses the standard library alone."""

import argparse
import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "chimera-lsp"


class Stop(Exception):
    """Ends the script with a message that names the cause and the fix."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/try",
        description="Watch the agent fix a sample project's failing test.",
        epilog=f"Everything that this installs is in {CACHE}. Delete that folder to remove it.",
    )
    parser.add_argument(
        "editor", nargs="?", type=str.lower, choices=["nvim"], help="by default, this terminal"
    )
    parser.add_argument(
        "--yes", action="store_true", help="agree to downloads, and allow every edit and command"
    )
    return parser.parse_args()


def run_main(main: Callable[[argparse.Namespace], int]) -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main(parse_arguments()))
    except (Stop, OSError) as error:
        sys.exit(f"scripts/try: {error}")
    except KeyboardInterrupt:
        print("\nStopped. What was downloaded is kept for the next run.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


def say(text: str) -> None:
    print(text, flush=True)


def run(*command: str | Path, failure: str, env: dict[str, str] | None = None) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL, env=env).returncode:
        raise Stop(failure)


def pip_install(python: Path, *arguments: str | Path) -> None:
    run(
        *(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"),
        *("-c", CHECKOUT / "constraints.txt", *arguments),
        failure="pip failed, as shown above. Check the network, then run this again.",
    )


@contextlib.contextmanager
def cache_lock() -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another scripts/try to finish its set-up.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class CondaProgram:
    """A program that is installed from conda-forge into the cache when PATH has none."""

    def __init__(self, name: str, requirement: str, advice: str) -> None:
        self._name, self._requirement, self._advice = name, requirement, advice
        self._prefix = CACHE / name

    def cached(self) -> Path | None:
        complete = (self._prefix / "installed").exists()
        return self._prefix / "bin" / self._name if complete else None

    def installer(self) -> str:
        for name in ("micromamba", "mamba", "conda"):
            if found := shutil.which(name):
                return found
        raise Stop(self._advice)

    def install(self) -> Path:
        with cache_lock():
            if not self.cached():
                installer = self.installer()
                say(f"Installing {self._name} from conda-forge.")
                shutil.rmtree(self._prefix, ignore_errors=True)
                run(
                    *(installer, "create", "--quiet", "--yes", "--prefix", self._prefix),
                    *("--override-channels", "--channel", "conda-forge", self._requirement),
                    failure=f"Installing from conda-forge failed, as shown above. {self._advice}",
                )
                (self._prefix / "installed").touch()
        return self._prefix / "bin" / self._name
