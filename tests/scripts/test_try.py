"""scripts/try, with the scripted model as the user's model and its environment already made."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.command_line import write_settings
from tests.support.programs import require
from tests.support.scripted_model import Reply, call, say

SCRIPTS = Path(__file__).parents[2] / "scripts"
FIX = call(
    "edit_file", path="cart.py", old_string="price + quantity", new_string="price * quantity"
)
FAKE_OLLAMA = """#!{python}
import http.server, os, pathlib, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
lifeline = open({lifeline!r}, "w")
port = int(os.environ["OLLAMA_HOST"].rpartition(":")[2])
http.server.HTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""


def in_first_try(code):
    folder = SCRIPTS / "first_try"
    return [sys.executable, "-B", "-c", f"import sys; sys.path.insert(0, {str(folder)!r})\n{code}"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Stands the test run's own environment in for the one that the script would install."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:0")
    asked = in_first_try("import start; print(start.ENVIRONMENT, start.wanted_stamp(), sep='\\n')")
    folder, stamp = subprocess.check_output(asked, text=True).splitlines()
    python = Path(folder, "bin", "python")
    python.parent.mkdir(parents=True)
    program(python, f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    Path(folder, "installed").write_text(stamp)
    return tmp_path / "cache" / "chimera-lsp"


@pytest.fixture
def users_model(model, home):
    write_settings(home, model.settings)
    model.default = say("Done.")
    return model


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "python3").symlink_to(sys.executable)
    (folder / "dirname").symlink_to(shutil.which("dirname"))
    monkeypatch.setenv("PATH", str(folder))
    return folder


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def try_it(*arguments, typed=""):
    done = subprocess.run(
        [SCRIPTS / "try", *arguments], input=typed, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("form", [[], ["nvim"]], ids=["terminal", "nvim"])
def test_the_users_model_fixes_the_sample(users_model, form):
    if form:
        require("nvim")
    users_model.script(FIX, call("bash", command="python3 -m unittest"))
    code, output = try_it(*form, "--yes")
    assert code == 0, output
    assert "Using your model, scripted" in output
    assert "Fixed: the sample's test now passes" in output
    assert "result += price + quantity" in users_model.requests[0]["messages"][-1]["content"]
    assert "OK" in users_model.results()[-1]


def test_nothing_is_allowed_without_yes_or_a_terminal(users_model):
    users_model.script(FIX)
    code, output = try_it()
    assert code == 1
    assert "The fix failed" in output


def test_weakening_the_test_is_no_fix(users_model):
    users_model.script(call("edit_file", path="test_cart.py", old_string="40", new_string="20"))
    code, output = try_it("--yes")
    assert code == 1
    assert "The fix failed: the sample's test still fails" in output


def test_a_mistake_in_the_settings_is_reported_and_nothing_is_downloaded(home):
    (home / "config.toml").write_text('modle = "x"')
    code, output = try_it("--yes")
    assert code == 1
    assert "modle" in output
    assert "Hugging Face" not in output


def test_a_bare_machine_is_told_what_to_install(bare_path):
    code, output = try_it("--yes")
    assert code == 1
    assert "https://ollama.com" in output
    assert "micromamba or conda" in output


def test_an_old_python_is_named_as_the_cause(bare_path):
    (bare_path / "python3").unlink()
    code, output = try_it()
    assert code == 1
    assert "Python 3.11 or newer is needed" in output


@pytest.mark.parametrize("typed", ["", "\n", "no\n"])
def test_the_download_is_stated_and_needs_a_yes(bare_path, cache, typed):
    program(bare_path / "micromamba", "#!/bin/sh\nexit 1\n")
    code, output = try_it(typed=typed)
    assert code == 1
    assert "(6.2 GB)" in output
    assert "Nothing was downloaded" in output or "GB are free" in output
    assert sorted(path.name for path in cache.iterdir()) == ["environments", "lock"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ollama_stops_however_the_script_ends(bare_path, tmp_path, ending):
    lifeline = tmp_path / "lifeline"
    os.mkfifo(lifeline)
    program(bare_path / "ollama", FAKE_OLLAMA.format(python=sys.executable, lifeline=str(lifeline)))
    code = """
import local_model, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
local_model.FOLDER.mkdir()
local_model.STAMP.write_text(local_model._recipe())
with local_model.serve(agreed=False):
    print("serving", flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(in_first_try(code), **pipes) as script, lifeline.open() as held:
        assert script.stdout.readline() == b"serving\n"
        script.send_signal(ending)
        assert held.read() == ""


def download(model, folder, content):
    code = f"""
import pathlib, common, download
file = download.File("weights", {len(content)}, "{hashlib.sha256(content).hexdigest()}")
try:
    download.download("{model.address}", file, pathlib.Path({str(folder)!r}))
except common.Stop as stop:
    sys.exit(str(stop))
"""
    return subprocess.run(in_first_try(code), capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "rest", [Reply(status=206, body=b"second"), Reply(body=b"firstsecond")], ids=["range", "whole"]
)
def test_an_interrupted_download_carries_on(model, project, rest):
    model.fixed["/weights"] = Reply(body=b"first", drop=True)
    assert "run this again to carry on" in download(model, project, b"firstsecond")
    assert (project / "weights.part").read_bytes() == b"first"
    model.fixed["/weights"] = rest
    assert download(model, project, b"firstsecond") == ""
    assert (project / "weights").read_bytes() == b"firstsecond"


def test_a_damaged_download_is_not_kept(model, project):
    model.fixed["/weights"] = Reply(body=b"wrong")
    assert "wrong checksum" in download(model, project, b"right")
    assert list(project.iterdir()) == []
