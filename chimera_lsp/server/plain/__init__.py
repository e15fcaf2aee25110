"""The whole user interface in standard LSP, for an editor with no plugin."""

__all__: list[str] = []
