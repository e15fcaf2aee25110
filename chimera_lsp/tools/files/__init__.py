"""Reading, editing and moving files."""

__all__: list[str] = []
