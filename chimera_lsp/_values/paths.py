"""Tests on paths that the rules and the search share."""

from pathlib import Path


def hides_nothing(path: Path) -> bool:
    """A search knows this function, and so need not call it for each file."""
    return False
