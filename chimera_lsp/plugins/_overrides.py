"""Lends names in the provider and auth registries to plugins, and gives them back."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from chimera_lsp.auth.base import AuthProvider
from chimera_lsp.auth.manager import AuthManager
from chimera_lsp.providers import registry

T = TypeVar("T")

_BEFORE_PLUGINS = object()


class Overrides(Generic[T]):
    """Of the owners of a name the latest is in force, and they can leave in any order."""

    def __init__(
        self,
        get: Callable[[str], T | None],
        register: Callable[[str, T], None],
        unregister: Callable[[str], None],
    ) -> None:
        self._get = get
        self._register = register
        self._unregister = unregister
        self._lock = threading.Lock()
        self._layers: dict[str, dict[object, T | None]] = {}

    def set(self, owner: object, values: Mapping[str, T]) -> None:
        """Make these the only names that the owner holds."""
        with self._lock:
            for name, value in values.items():
                self._layers.setdefault(name, {_BEFORE_PLUGINS: self._get(name)})[owner] = value
            for name in [name for name, layers in self._layers.items() if owner in layers]:
                layers = self._layers[name]
                if name not in values:
                    del layers[owner]
                if (in_force := next(reversed(layers.values()))) is None:
                    self._unregister(name)
                else:
                    self._register(name, in_force)
                if len(layers) == 1:
                    del self._layers[name]


PROVIDERS: Overrides[Callable[..., Any]] = Overrides(
    registry.get_provider_factory, registry.register_provider, registry.unregister_provider
)
"""One for the process, like the registry, since several managers can load the same plugin."""


def auth_overrides(manager: AuthManager) -> Overrides[AuthProvider]:
    return Overrides(
        lambda name: manager._accounts[name].backend if manager.has(name) else None,
        lambda name, backend: manager.register(backend),
        manager.unregister,
    )
