import pytest

from chimera_lsp.providers import _failures, create_provider
from tests.providers.support import NAMES
from tests.support.scripted_model import Reply


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(_failures, "FIRST_DELAY", 0.001)


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
async def provide(model):
    """Makes providers that talk to the scripted model."""
    made = []
    model.fixed["/api/show"] = Reply(body={})

    def make(name="openai-compatible", **keywords):
        made.append(
            create_provider(name, **{"model": "scripted", "base_url": model.url} | keywords)
        )
        return made[-1]

    yield make
    for provider in made:
        await provider.aclose()
