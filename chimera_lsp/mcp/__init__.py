"""Tools from Model Context Protocol servers. They are set up in settings: see docs/mcp.md."""

__all__: list[str] = []
