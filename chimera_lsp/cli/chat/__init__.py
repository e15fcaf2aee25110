"""`chimera-lsp chat`: an LSP client with a terminal for its screen."""

__all__: list[str] = []
