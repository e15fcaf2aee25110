"""What one session's commands share."""

from collections.abc import Callable


class Shell:
    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        """`on_change` is called, on the event loop, when a background command begins or ends."""
        self._on_change = on_change
