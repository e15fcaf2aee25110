"""A review of a file or of the uncommitted changes."""

__all__: list[str] = []
