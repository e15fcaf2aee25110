"""`chimera-lsp setup helix`, judged by real Helix."""

import re
import stat
import subprocess
import sys
import tomllib

import pytest

from tests.cli.command_line import write_settings

OWN = """\
# My languages.
use-grammars = { except = ["wren"] }

[[language]]
name = "python"  # at work
language-servers = [
  "ruff",  # lints
  { name = "pylsp", only-features = ["hover"] },
]

# Between the two.
[language-server.mine]
command = "mine"

[[language]]
name = "rust"
auto-format = false

[language.auto-pairs]
'(' = ')'

[[language]]
name = "notes"
scope = "source.notes"
file-types = ["notes"]
"""


@pytest.fixture
def servers(variables, project):
    def servers(language):
        command = ["hx", "--health", language]
        done = subprocess.run(command, env=variables, cwd=project, capture_output=True, text=True)
        assert done.stderr == ""
        report = re.sub(r"\x1b\[[\d;]*m", "", done.stdout).partition("debug adapter")[0]
        return re.findall(r"[✓✘] ([^:]+):", report)

    return servers


def test_each_language_keeps_the_servers_that_helix_gives_it(cli, servers, programs, languages):
    (programs / "ember-language-server").symlink_to(programs / "touch")
    before = {name: servers(name) for name in ("python", "markdown", "typescript", "make", "gjs")}
    assert len(before["python"]) > 1

    assert cli("setup", "helix").returncode == 0

    assert {name: servers(name) for name in before} == {
        name: [*each, "chimera"] for name, each in before.items()
    }
    entries = {each["name"]: each for each in tomllib.loads(languages.read_text())["language"]}
    assert entries["gjs"]["language-servers"][0]["except-features"] == ["format", "diagnostics"]


@pytest.mark.parametrize(("bom", "ending"), [("", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_the_users_text_stays_and_a_second_run_changes_nothing(
    cli, servers, languages, bom, ending
):
    languages.write_bytes((bom + OWN.rstrip().replace("\n", ending)).encode())

    cli("setup", "helix")
    once = languages.read_bytes()
    assert "already" in cli("setup", "helix").stdout

    assert languages.read_bytes() == once
    assert once.startswith(bom.encode())
    lines = iter(once.decode("utf-8-sig").split(ending))
    assert all(line in lines for line in OWN.splitlines()), "every line is there, in its order"
    assert servers("python") == ["ruff", "pylsp", "chimera"]
    assert (servers("rust"), servers("notes")) == (["rust-analyzer", "chimera"], ["chimera"])


def test_a_link_stays_a_link_and_a_projects_servers_stay_its_own(cli, languages, tmp_path, project):
    (tmp_path / "dotfile").write_text(OWN)
    (tmp_path / "dotfile").chmod(0o640)
    languages.symlink_to(tmp_path / "dotfile")
    (project / ".helix").mkdir()
    local = '[language-server.local]\ncommand = "x"\n[[language]]\nname = "go"\n'
    (project / ".helix" / "languages.toml").write_text(f'{local}language-servers = ["local"]\n')

    cli("setup", "helix")

    assert languages.is_symlink() and stat.S_IMODE(languages.stat().st_mode) == 0o640
    assert '"gopls"' in languages.read_text() and "local" not in languages.read_text()


@pytest.mark.parametrize(
    ("args", "command"), [('["-P", "-m", "chimera_lsp"]', sys.executable), ('["mine"]', "/old")]
)
def test_only_a_command_that_setup_wrote_is_brought_up_to_date(cli, languages, args, command):
    languages.write_text(f'[language-server.chimera]\ncommand = "/old"\nargs = {args}\n')
    cli("setup", "helix")
    assert tomllib.loads(languages.read_text())["language-server"]["chimera"]["command"] == command


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[[language]]\nname = "python\n', "line 2"),
        (b'[[language]]\rname = "python"\r', "not valid TOML"),
        (b'[[language]]\nname = "Python"\n', "Did you mean 'python'?"),
        (b'[language]\nname = "python"\n', "double brackets"),
        (b'[[language]]\nName = "python"\n', "has no 'name'"),
        (b'[[language]]\nname = "c"\nlanguage-servers = "clangd"\n', "must be a list"),
        (b'language = [{ name = "c" }]\n', "[[language]] and"),
        ("# café\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_alone(cli, languages, content, cause):
    languages.write_bytes(content)
    done = cli("setup", "helix")
    assert (done.returncode, languages.read_bytes()) == (1, content)
    assert cause in done.stderr and str(languages) in done.stderr


@pytest.mark.parametrize(
    ("script", "cause"), [(None, "not on PATH"), ("echo helix 25.01", "25.07")]
)
def test_no_helix_or_an_old_one(cli, languages, programs, script, cause):
    (programs / "hx").unlink()
    if script:
        (programs / "hx").write_text(f"#!/bin/sh\n{script}\n")
        (programs / "hx").chmod(0o755)
    done = cli("setup", "helix")
    assert (done.returncode, cause in done.stderr, languages.exists()) == (1, True, False)


def test_the_doctor_follows_it(cli, languages, home, model):
    write_settings(home, model.settings)
    assert "has not installed the client. Run: chimera-lsp setup helix" in cli("doctor").stdout
    cli("setup", "helix")
    assert "ok       Helix" in cli("doctor").stdout
    languages.write_text(languages.read_text().replace('"clangd", "chimera"', '"clangd"'))
    assert "out of date. Run: chimera-lsp setup helix" in cli("doctor").stdout
