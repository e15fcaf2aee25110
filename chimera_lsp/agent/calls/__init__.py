"""The one pipeline that every tool call passes: hooks, approval and commit."""

__all__: list[str] = []
