"""Publish and subscribe, for watching an agent from outside."""

import logging
from collections.abc import Callable
from typing import Any

__all__ = ["EventBus"]

_log = logging.getLogger(__name__)


class EventBus:
    """Calls handlers in the order they subscribed. One that raises harms nobody."""

    def __init__(self) -> None:
        self._subscriptions: dict[object, tuple[type | str, Callable[[Any], object]]] = {}

    def subscribe(
        self, event_type: type | str, handler: Callable[[Any], object]
    ) -> Callable[[], None]:
        """Watch a class (subclasses too), a class name, or "*". Returns the way to stop."""
        key = object()
        self._subscriptions[key] = (event_type, handler)

        def unsubscribe() -> None:
            self._subscriptions.pop(key, None)

        return unsubscribe

    def publish(self, event: object) -> None:
        for wanted, handler in list(self._subscriptions.values()):
            if _matches(wanted, event):
                try:
                    handler(event)
                except Exception:
                    _log.exception("A listener failed on %s", type(event).__name__)


def _matches(wanted: type | str, event: object) -> bool:
    if isinstance(wanted, str):
        return wanted in ("*", type(event).__name__)
    return isinstance(event, wanted)
