"""Reviewing, undoing and redoing what a session's turns did to files."""

__all__: list[str] = []
