import re

import pytest

from tests.cli.command_line import COMMAND, run_program, write_settings
from tests.support.calculator import BROKEN
from tests.support.programs import require
from tests.support.tmux import Terminal, documented, editor_environment


class Helix(Terminal):
    def command(self, text):
        self.enter(f":lsp-workspace-command chimera.{text}")

    def ask(self, prompt):
        self.command(f'run "{prompt}"')

    def wait_for_the_server(self):
        def answers():
            self.command("cancel")
            outcome = self.wait(
                lambda: re.search("Nothing is running|not supported", self.screen())
            )
            return outcome[0] == "Nothing is running"

        self.wait(answers)

    def choose(self, *titles):
        """Takes the last of the titles, which must be the menu's first entries."""

        def is_open():
            # A page lists a question's choices too.
            rows = self.screen().replace("  - ", "-").splitlines()
            return any(
                all(f" {title}" in row for title, row in zip(titles, rows[top:], strict=False))
                for top in range(len(rows) - len(titles))
            )

        self.type(" a")
        self.wait(is_open)
        self.press(*["Down"] * (len(titles) - 1), "Enter")

    def leave_insert_mode(self):
        self.see(" INS ")
        self.press("Escape")
        self.see_no(" INS ")

    def add_line(self, text):
        self.type(f"o{text}")
        self.leave_insert_mode()


@pytest.fixture
def programs(tmp_path):
    """All that is on Helix's PATH, so that it starts no other server unless a test adds one."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("hx", "bash", "git", "touch"):
        (folder / name).symlink_to(require(name))
    return folder


@pytest.fixture
def variables(tmp_path, programs):
    return editor_environment(tmp_path / "user") | {"PATH": str(programs)}


@pytest.fixture
def languages(tmp_path, variables):
    folder = tmp_path / "user" / "config" / "helix"
    folder.mkdir(parents=True)
    return folder / "languages.toml"


@pytest.fixture
def cli(project, variables):
    return lambda *arguments: run_program([*COMMAND, *arguments], project, env=variables)


@pytest.fixture
def start(project, model, home, variables, languages, cli):
    """Starts Helix on calc.py, set up as the manual says."""
    started = []

    def start():
        started.append(Helix([require("hx"), "calc.py"], project, variables))
        started[-1].see("calc.py")
        return started[-1]

    write_settings(home, model.settings)
    (project / ".git").mkdir()
    (project / "calc.py").write_text(BROKEN)
    languages.with_name("config.toml").write_text(documented("toml"))
    assert cli("setup", "helix").returncode == 0
    yield start
    for helix in started:
        helix.close()
    assert model.rejections == []


@pytest.fixture
def helix(start):
    helix = start()
    helix.wait_for_the_server()
    return helix
