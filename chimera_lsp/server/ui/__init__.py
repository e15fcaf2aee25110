"""The agent as notifications, progress, diagnostics and code actions."""

__all__: list[str] = []
