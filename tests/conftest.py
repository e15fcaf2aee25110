import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.agent import LibraryAgent
from tests.support.editor import Editor
from tests.support.scripted_model import ScriptedModel

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# These start an editor, a peer or servers of their own.
SLOW = """
    acp benchmarks cli/chat cli/client cli/setup cli/test_ e2e evaluation faults mcp scripts
    sandbox/test_ordinary_work sessions/test_any_order sessions/test_kills test_released test_wheel
"""
# Of the tests that connect to a server, the quick check keeps these.
QUICK = "server/test_main_job server/test_approvals test_invariants"


def pytest_itemcollected(item):
    def is_in(paths):
        return item.nodeid.startswith(tuple(f"tests/{path}" for path in paths.split()))

    if is_in(SLOW) or ("connect" in item.fixturenames and not is_in(QUICK)):
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skip fails: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the user's settings, data, keys and Ollama."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("CHIMERA_LSP_HOME", str(folder))
    # An address with no port to connect to, so that nothing is contacted by default.
    monkeypatch.setenv("OLLAMA_HOST", "http://127.0.0.1:0")
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
async def connect(project, model):
    """Starts real servers on `project`, with the scripted model unless `settings` say otherwise."""
    editors = []

    async def start(settings=None, *, use_model=True, **options):
        editor = Editor(**{"folders": [project], **options})
        editors.append(editor)
        await editor.connect((model.settings if use_model else {}) | (settings or {}))
        return editor

    yield start
    for editor in editors:
        await editor.disconnect()
    assert [editor.faults for editor in editors] == [[]] * len(editors)
    # The server survives its own faults, so only its log tells of them.
    assert not any("ERROR chimera_lsp.server._features" in editor.log for editor in editors)
    assert not any("Background work failed" in editor.log for editor in editors)


@pytest.fixture
async def editor(connect):
    return await connect()


@pytest.fixture
def agent(project, model):
    return LibraryAgent(project, model)
