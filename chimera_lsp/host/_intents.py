"""The words behind "fix", "explain" and the like, the same from every editor."""

from collections.abc import Iterable
from typing import Literal

Intent = Literal["fix", "explain", "tests", "edit", "apply"]

_WORDS = {
    "fix": "Fix this:",
    "explain": "Explain the selected code. Change nothing.",
    "tests": "Write tests for the selected code, in the style of this project's tests.",
    "edit": "Edit the selected code, or with no selection this file:",
    "apply": "Apply this code to the file where it belongs, and change nothing else:",
}


def words_of(intent: Intent, problems: Iterable[tuple[int, str]] = (), more: str = "") -> str:
    """A problem is a line, counted from 0, and a message. `more` is what the user added."""
    listed = (f"- line {line + 1}: {message}" for line, message in problems)
    return "\n".join([_WORDS[intent], *listed, more]).strip()
