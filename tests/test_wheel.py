"""Installs the project as a user would, in fresh environments outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.cli.command_line import run_program, write_settings
from tests.e2e.vscode.installation import write_program
from tests.support.programs import require
from tests.support.scripted_model import call, say

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.timeout(900)


def succeed(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def project_files(*folders):
    """What a commit of the working tree would hold."""
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", *folders]
    names = succeed(require("git"), *listing, cwd=ROOT).split("\0")
    return {name for name in names if (ROOT / name).is_file()}


def built_wheel(folder):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    return wheel


def git_url(folder):
    clone = folder / "repository"
    for name in project_files():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "Snapshot"]):
        succeed("git", *arguments, cwd=clone)
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize(("source", "npm_works"), [(built_wheel, True), (git_url, False)])
def test_a_fresh_install_does_the_main_job(
    source, npm_works, tmp_path, home, project, model, monkeypatch
):
    require("npm", "Node.js")
    if not npm_works:
        put_failing_npm_on_path(tmp_path, monkeypatch)
    environment = tmp_path / "environment"
    succeed(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    succeed(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", source(tmp_path))
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "user")}
    variables |= {name: os.environ[name] for name in ("CHIMERA_LSP_HOME", "OLLAMA_HOST")}
    write_settings(home, model.settings)

    def run(*command):
        done = run_program(command, project, env=variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (package,) = environment.glob("lib/*/site-packages/chimera_lsp")
    assert_holds_the_project(package, {"editors/vscode/prebuilt.vsix"} if npm_works else set())
    if npm_works:
        without_node = variables | {"PATH": str(environment / "bin")}
        done = run_program(
            [environment / "bin/chimera-lsp", "setup", "vscode"], project, env=without_node
        )
        assert done.returncode == 0, done.stderr
        with zipfile.ZipFile(home / "data" / "chimera-lsp.vsix") as extension:
            assert extension.read("extension/dist/extension.js")
            assert str(environment) in extension.read("extension/server-command.json").decode()
    else:
        assert (tmp_path / "npm-ran").exists()

    (project / "maths.py").write_text("print(2 - 3)\n")
    model.script(
        call("read_file", path="maths.py"),
        call("edit_file", path="maths.py", old_string="2 - 3", new_string="200 + 345"),
        call("bash", command=f"'{sys.executable}' maths.py"),
        say("Fixed."),
    )
    assert run(environment / "bin/chimera-lsp", "run", "--yes", "Fix the sum") == "Fixed.\n"
    assert "545" in model.results()[-1]

    run(environment / "bin/chimera-lsp", "setup", "nvim")
    model.script(say("Hello from the installed server."))
    (tmp_path / "ask.lua").write_text(ASK_IN_NEOVIM)
    asked = run(require("nvim"), "--headless", "maths.py", "-S", tmp_path / "ask.lua")
    python, output = json.loads(asked)
    assert Path(python).parent == environment / "bin"
    assert output == "Hello from the installed server."


def test_an_editable_install_runs_no_npm(tmp_path, monkeypatch):
    put_failing_npm_on_path(tmp_path, monkeypatch)
    prefix = ["--no-deps", "--ignore-installed", "--prefix", tmp_path / "prefix"]
    succeed(sys.executable, "-m", "pip", "install", *prefix, "--editable", ROOT)
    assert list((tmp_path / "prefix").rglob("chimera-lsp"))
    assert not (tmp_path / "npm-ran").exists()


def put_failing_npm_on_path(folder, monkeypatch):
    write_program(folder / "programs" / "npm", f"touch '{folder}/npm-ran'; exit 1")
    monkeypatch.setenv("PATH", str(folder / "programs"), prepend=os.pathsep)


ASK_IN_NEOVIM = """
require("chimera").ask("Hello", { on_done = function(problem, result)
  vim.schedule(function() vim.cmd("qa!") end)
  local server = require("chimera._config").command()[1]
  io.write(vim.json.encode({ server, problem or result.output }))
end })
"""


def assert_holds_the_project(package, built):
    """All of the package and of the editors' clients, and nothing that a build left behind."""
    installed = {
        str(path.relative_to(package.parent)).replace("chimera_lsp/_editors/", "editors/")
        for path in package.rglob("*")
        if path.is_file()
    }
    assert {"editors/vscode/package-lock.json", "editors/helix/languages.toml"} <= installed
    assert not [name for name in installed if "node_modules" in name]
    assert installed == project_files("chimera_lsp", "editors") | built
