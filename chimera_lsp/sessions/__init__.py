"""Stored conversations and their undo records. Private."""

__all__: list[str] = []
