"""Provider factories by name, the built-in ones included."""

from collections.abc import Callable

from chimera_lsp.providers._vendors import BUILT_IN
from chimera_lsp.providers.base import Provider

__all__ = ["get_provider_factory", "list_providers", "register_provider", "unregister_provider"]

_Factory = Callable[..., Provider]


_factories: dict[str, _Factory] = dict(BUILT_IN)


def register_provider(name: str, factory: _Factory) -> None:
    """The factory gets the keywords `model`, `api_key` and `base_url`; any may be None."""
    if not isinstance(name, str) or not name or not callable(factory):
        raise TypeError("register_provider takes a name and a callable that returns a Provider.")
    _factories[name] = factory


def get_provider_factory(name: str) -> _Factory | None:
    return _factories.get(name)


def list_providers() -> list[str]:
    return sorted(_factories)


def unregister_provider(name: str) -> None:
    """Remove a provider. A built-in one that it had replaced comes back."""
    removed = _factories.pop(name, None)
    if name in BUILT_IN and removed not in (None, BUILT_IN[name]):
        _factories[name] = BUILT_IN[name]
