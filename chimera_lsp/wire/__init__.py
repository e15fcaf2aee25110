"""The channel between an agent and its user interface."""

__all__: list[str] = []
