"""Finds out what a command did to the workspace. It never writes there, nor in `.git`."""

__all__: list[str] = []
