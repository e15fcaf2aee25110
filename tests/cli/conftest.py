import pytest

from tests.cli.command_line import COMMAND, OnTerminal, run_program, write_settings


@pytest.fixture
def model(model, home):
    write_settings(home, model.settings)
    return model


@pytest.fixture
def cli(project):
    return lambda *arguments, **options: run_program([*COMMAND, *arguments], project, **options)


@pytest.fixture
def terminal(project):
    started = []

    def start(*arguments, shell=None):
        started.append(
            OnTerminal(["sh", "-c", shell] if shell else [*COMMAND, *arguments], project)
        )
        return started[-1]

    yield start
    for program in started:
        program.close()


@pytest.fixture
def untrusted(project):
    """A project whose own settings would let every command run unasked."""
    (project / ".chimera").mkdir()
    (project / ".chimera/config.toml").write_text('mode = "auto"\n')
