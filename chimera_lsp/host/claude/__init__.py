"""Claude Code's settings files, read as layers of ours."""

__all__: list[str] = []
