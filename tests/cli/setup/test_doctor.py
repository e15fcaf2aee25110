import os

import pytest

from tests.cli.command_line import write_settings
from tests.support.programs import require
from tests.support.scripted_model import Reply


@pytest.fixture
def programs(tmp_path):
    """The only folder on the doctor's PATH."""
    (tmp_path / "bin").mkdir()
    return tmp_path / "bin"


@pytest.fixture
def alone(cli, programs, tmp_path):
    variables = {name: value for name, value in os.environ.items() if "XDG_" not in name}
    variables |= {"PATH": str(programs), "HOME": str(tmp_path / "user")}
    return lambda *arguments: cli(*arguments, env=variables)


def test_missing_programs_are_warnings_with_a_fix(alone, model):
    done = alone("doctor")
    assert (done.returncode, model.requests) == (0, [])
    for text in ("ok       Model: scripted", "Install ripgrep", "Install git", "absent   Helix"):
        assert text in done.stdout


def test_it_follows_neovims_client(alone, model, programs):
    (programs / "nvim").symlink_to(require("nvim"))
    assert "Run: chimera-lsp setup nvim" in alone("doctor").stdout
    alone("setup", "nvim")
    assert "ok       Neovim" in alone("doctor").stdout


def test_an_old_or_broken_editor(alone, model, programs):
    for name, script in (("nvim", "echo NVIM v0.7.2"), ("hx", "exit 1")):
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    report = alone("doctor").stdout
    assert "0.7.2 is too old. Install 0.11 or later" in report
    assert "hx --version` gave no version" in report


def test_no_model(alone):
    done = alone("doctor")
    assert done.returncode == 1
    assert "ANTHROPIC_API_KEY" in done.stdout


def test_a_typo_in_the_settings(alone, model, home):
    write_settings(home, model.settings | {"max_step": 3})
    done = alone("doctor")
    assert done.returncode == 1
    assert "line 4: 'max_step' is not a setting. Did you mean 'max_steps'?" in done.stdout


def test_a_refused_key(alone, model):
    model.fixed["/v1/models"] = Reply(status=401)
    done = alone("doctor")
    assert done.returncode == 1
    assert "error    Model" in done.stdout


def test_a_mistyped_model_and_an_untrusted_project(alone, model, home, untrusted):
    write_settings(home, model.settings | {"model": "scriptd"})
    report = alone("doctor").stdout
    assert "Did you mean 'scripted'?" in report
    assert "chimera-lsp exec chimera.trust" in report
