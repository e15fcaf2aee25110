"""Turns the plain text that a model writes into a file's exact text.

A model sees LF endings, no BOM, and U+FFFD for each byte that is not UTF-8. Whatever it did not
mean to change keeps the bytes it had.
"""

import difflib
import re

from chimera_lsp._values.changes import (
    BOM,
    displayable,
    find_hunks,
    split_lines,
    usual_ending,
    with_ending,
)
from chimera_lsp._values.errors import ToolError

_PATTERN_FOR = {"\n": r"(?:\r\n|\r(?!\n)|(?<!\r)\n)", "\ufffd": "[\ufffd\udc80-\udcff]"}


def pattern_for(old: str) -> re.Pattern[str]:
    """Matches the places in a file that a model would see as `old`."""
    pieces = re.split("([\n\ufffd])", with_ending(old.removeprefix(BOM), "\n"))
    return re.compile("".join(_PATTERN_FOR.get(piece) or re.escape(piece) for piece in pieces))


def replace_matches(text: str, pattern: re.Pattern[str], new: str) -> str:
    style = _Style(text)
    return pattern.sub(lambda match: style.rewrite(match[0], new), text)


def replace_whole(text: str | None, new: str) -> str:
    _require_encodable(new)
    if not text:
        return new
    # Models often leave out the last line break, which would show as a change to the last line.
    if text.endswith(("\n", "\r")) and "\n" in new and not new.endswith(("\n", "\r")):
        new += "\n"
    bom = BOM if text.startswith(BOM) else ""
    return bom + _Style(text).rewrite(text.removeprefix(BOM), new)


def _require_encodable(text: str) -> None:
    if displayable(text) != text:
        raise ToolError("The new text holds half of a surrogate pair. Write whole characters.")


class _Style:
    def __init__(self, text: str) -> None:
        self._ending = usual_ending(text)
        self._is_utf8 = displayable(text) == text

    def rewrite(self, exact: str, new: str) -> str:
        _require_encodable(new)
        lines = split_lines(exact)
        seen = [displayable(with_ending(line, "\n")) for line in lines]
        wanted = split_lines(with_ending(new.removeprefix(BOM), "\n"))
        for hunk in reversed(find_hunks(seen, wanted)):
            old = "".join(lines[hunk.old_start : hunk.old_end])
            ending = usual_ending(old) if "\n" in old or "\r" in old else self._ending
            written = with_ending("".join(wanted[hunk.new_start : hunk.new_end]), ending)
            kept = written if self._is_utf8 else _with_original_bytes(old, written)
            lines[hunk.old_start : hunk.old_end] = [kept]
        return "".join(lines)


def _with_original_bytes(old: str, new: str) -> str:
    if new.isascii():
        return new
    matcher = difflib.SequenceMatcher(None, displayable(old), new, autojunk=len(new) > 2000)
    pieces = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal" and not new[new_start:new_end].isascii():
            raise ToolError(
                "This file is not UTF-8 and its encoding is unknown, so non-ASCII text cannot be "
                "added to it. Nothing was written. Use ASCII only, or ask the user to convert it."
            )
        pieces.append(old[old_start:old_end] if tag == "equal" else new[new_start:new_end])
    return "".join(pieces)
