import pytest

from tests.acp.official import Editor
from tests.cli.command_line import write_settings


@pytest.fixture
def model(model, home):
    write_settings(home, model.settings)
    return model


@pytest.fixture
async def start(model):
    """Starts agents. All that each has sent is held to the schema when it is closed."""
    editors = []

    async def started(**options):
        editors.append(Editor())
        await editors[-1].start(**options)
        return editors[-1]

    yield started
    for editor in editors:
        await editor.close()


@pytest.fixture
async def zed(start, project):
    editor = await start()
    await editor.open(project)
    return editor
