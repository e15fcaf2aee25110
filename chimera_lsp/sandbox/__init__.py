"""Runs the agent's commands: confined or not, in the foreground or the background."""

__all__: list[str] = []
