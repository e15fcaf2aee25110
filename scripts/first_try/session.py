"""Picks a model, has the agent fix the sample, and checks the fix."""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import local_model
import neovim
from common import HERE, Stop, run_main, say

SAMPLE = HERE / "sample"
TEST = "test_cart.py"
PROMPT = f"The test in @{TEST} fails. Fix the bug in @cart.py, then run `python3 -m unittest`."
PROGRAMS = Path(sys.executable).parent
SERVER = str(PROGRAMS / "chimera-lsp")
ONLY_A_FIRST_TRY = (
    "So small a model is only for a first try: it is slow on a CPU, and gets much wrong. "
    f"For real work, {local_model.OWN_MODEL}."
)


def users_model(project: Path) -> str | None:
    done = subprocess.run(
        [SERVER, "exec", "chimera.status"],
        cwd=project,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    if done.returncode:
        raise Stop("The server did not start, as shown above.")
    status = json.loads(done.stdout)
    if not status["problems"]:
        return f"{status['model']} ({status['provider']})"
    # Someone whose settings have a mistake wants to hear of it, not to download another model.
    if all(problem.startswith("No model is configured") for problem in status["problems"]):
        return None
    raise Stop(" ".join(status["problems"]))


@contextlib.contextmanager
def model_settings(project: Path, *, agreed: bool) -> Iterator[dict[str, object]]:
    if name := users_model(project):
        say(f"Using your model, {name}.")
        yield {}
        return
    with local_model.serve(agreed=agreed) as settings:
        say(f"Using {local_model.SOURCE} on this machine. {ONLY_A_FIRST_TRY}")
        yield settings


def terminal_command(settings: dict[str, object], *, allow_all: bool) -> list[str]:
    options = [f"--set={key}={value}" for key, value in settings.items()]
    return [SERVER, "run", *options, *(["--yes"] if allow_all else []), PROMPT]


def run_client(command: list[str], project: Path) -> None:
    with subprocess.Popen(command, cwd=project) as client:
        # Ctrl-C reaches the client too, which cancels the turn and then exits.
        earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            code = client.wait()
        finally:
            signal.signal(signal.SIGINT, earlier)
            client.terminate()
    if code == 128 + signal.SIGINT:
        raise KeyboardInterrupt


def why_not_fixed(project: Path) -> str | None:
    """Judged by the sample's own test, whatever the agent said or did to its copy of it."""
    test = f"import sys, unittest; sys.path[:0] = {[str(project)]!r}; unittest.main('original')"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(SAMPLE / TEST, Path(folder, "original.py"))
        try:
            done = subprocess.run(
                [sys.executable, "-c", test],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=60,
            )
        except subprocess.TimeoutExpired:
            return "the sample's test no longer ends"
    return "the sample's test still fails" if done.returncode else None


def main(given: argparse.Namespace) -> int:
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    editor = neovim.program(unattended=given.yes) if given.editor else None
    project = Path(tempfile.mkdtemp(prefix="chimera-try-")).resolve()
    with contextlib.ExitStack() as stack:
        try:
            model = stack.enter_context(model_settings(project, agreed=given.yes))
        except BaseException:
            project.rmdir()
            raise
        shutil.copytree(SAMPLE, project, dirs_exist_ok=True, ignore=lambda *_: ["__pycache__"])
        say(f"The sample project is in {project}.\nThe task: {PROMPT}\n")
        settings = model | {"mode": "ask"}
        if editor:
            command = neovim.command(editor, SERVER, settings, PROMPT, allow_all=given.yes)
        else:
            command = terminal_command(settings, allow_all=given.yes)
        run_client(command, project)
    if reason := why_not_fixed(project):
        say(f"\nThe fix failed: {reason}. The files are in {project}.")
    else:
        say(f"\nFixed: the sample's test now passes. The files are in {project}.")
    if model:
        say(ONLY_A_FIRST_TRY)
    return 1 if reason else 0


if __name__ == "__main__":
    run_main(main)
