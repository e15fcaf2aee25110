"""The language server. Private: its interface is docs/protocol.md."""

__all__: list[str] = []
