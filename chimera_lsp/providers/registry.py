"""Provider factories by name, the built-in ones included."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from chimera_lsp.providers.base import Provider

__all__ = ["get_provider_factory", "list_providers", "register_provider", "unregister_provider"]

_Factory = Callable[..., Provider]


def _built_in(module: str) -> _Factory:
    def create(**keywords: Any) -> Provider:
        provider: Provider = import_module(f"{__package__}.apis.{module}").create(**keywords)
        return provider

    return create


_BUILT_IN = {
    "anthropic": _built_in("_anthropic"),
    "ollama": _built_in("_ollama"),
    "openai": _built_in("_openai"),
    "openai-compatible": _built_in("_compatible"),
}
_factories = dict(_BUILT_IN)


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
    if name in _BUILT_IN and removed not in (None, _BUILT_IN[name]):
        _factories[name] = _BUILT_IN[name]
