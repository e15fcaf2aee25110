"""The `chimera-lsp` command. It has no Python API."""

__all__: list[str] = []
