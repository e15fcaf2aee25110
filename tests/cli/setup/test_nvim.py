import json
import os
import shutil

import pytest

from chimera_lsp.cli.setup._install import client_source
from chimera_lsp.cli.setup._nvim import nvim_status, package_folder, setup_nvim
from tests.cli.command_line import COMMAND, run_program
from tests.support.programs import require


@pytest.fixture(autouse=True)
def user_folder(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("XDG_", "NVIM_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


def in_neovim(folder, expression):
    """The value of a Lua expression in a Neovim that starts as the user's would."""
    show = f"+lua io.write(vim.json.encode({expression}))"
    return json.loads(run_program([require("nvim"), "--headless", show, "+qa!"], folder).stdout)


@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "{}/data", "NVIM_APPNAME": "mine"}])
def test_neovim_loads_it_with_no_configuration(cli, project, user_folder, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(user_folder))
    assert cli("setup", "nvim").returncode == 0
    seen = in_neovim(project, '{vim.fn.exists(":Chimera"), (require("chimera.installed"))}')
    assert seen == [2, COMMAND]
    assert not (user_folder / ".config").exists()


def test_any_path_survives_as_lua(project):
    command = ['/a "b"\\c/]]é\n1/python', "-P"]
    setup_nvim(client_source("nvim"), command)
    assert in_neovim(project, '(require("chimera.installed"))') == command


def test_the_help_tags_are_those_that_neovim_would_write(tmp_path):
    setup_nvim(client_source("nvim"), COMMAND)
    copy = shutil.copytree(package_folder() / "doc", tmp_path / "doc")
    (copy / "tags").unlink()
    run_program([require("nvim"), "--clean", "--headless", "+helptags doc", "+qa!"], tmp_path)
    assert (package_folder() / "doc/tags").read_text() == (copy / "tags").read_text() != ""


def test_repeating_it_replaces_an_older_client():
    source = client_source("nvim")
    assert nvim_status(source, COMMAND) == "missing"
    setup_nvim(source, ["older"])
    (package_folder() / "plugin/removed.lua").touch()
    assert nvim_status(source, COMMAND) == "stale"
    setup_nvim(source, COMMAND)
    assert nvim_status(source, COMMAND) == "current"
    assert not (package_folder() / "plugin/removed.lua").exists()
    assert [path.name for path in package_folder().parents[1].iterdir()] == ["start"]


def test_a_package_of_the_users_own_is_left_alone(cli):
    package_folder().mkdir(parents=True)
    (package_folder() / "mine.lua").touch()
    done = cli("setup", "nvim")
    assert done.returncode == 1
    assert "left alone" in done.stderr
    assert [path.name for path in package_folder().iterdir()] == ["mine.lua"]


def test_a_folder_that_cannot_be_made_is_named(cli, user_folder):
    user_folder.write_text("a file")
    done = cli("setup", "nvim")
    assert done.returncode == 1
    assert str(user_folder) in done.stderr
