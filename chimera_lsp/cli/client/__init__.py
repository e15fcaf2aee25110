"""An LSP client of the server, with a terminal for its screen."""

__all__: list[str] = []
