"""The editor's open documents, and reading and editing through them."""

__all__: list[str] = []
