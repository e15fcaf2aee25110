"""As much of a text as a model is shown at once."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from chimera_lsp._values.changes import displayable, plain
from chimera_lsp._values.errors import ToolError

Lines = tuple[int, int]
"""A first and a last line, counted from 1."""

_ROOM_FOR_NOTES = 300
_NOT_UTF8 = (
    "[This file is not UTF-8. Its non-ASCII text is garbled here, with \ufffd for bytes that could "
    "not be read. Edits keep those bytes. To read them, use iconv in bash.]"
)


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    lines: Lines | None
    """Those that are shown in full. None for all of them."""


def lines_of(text: str) -> list[str]:
    return plain(text).removesuffix("\n").split("\n")


def page_of(text: str, first: int, count: int | None, room: int, *, numbered: bool = False) -> Page:
    """The lines from `first` that fit in `room` characters, and a note unless that is all."""
    if not (text := plain(text)):
        return Page("(The file is empty.)", None)
    lines = lines_of(text)
    if first < 0:
        first = max(len(lines) + first + 1, 1)
    if first > len(lines):
        raise ToolError(f"The file has only {len(lines)} lines.")
    room -= _ROOM_FOR_NOTES
    wanted = lines[first - 1 : first - 1 + min(count or room, room)]
    if numbered:
        wanted = [f"{number}\t{line}" for number, line in enumerate(wanted, first)]
    fitting = bisect_right(list(accumulate(len(line) + 1 for line in wanted)), room)
    shown = "\n".join(wanted[:fitting]) if fitting else wanted[0][:room]
    notes = [_NOT_UTF8] if displayable(shown) != shown else []
    if fitting < len(lines):
        last = first - 1 + max(fitting, 1)
        cut = "" if fitting else " The line is too long, and was cut."
        onward = f" Read on with offset={last + 1}." if last < len(lines) else ""
        notes.append(f"[Lines {first}-{last} of {len(lines)}.{cut}{onward}]")
        return Page("\n".join([shown, *notes]), (first, first - 1 + fitting))
    return Page(
        "\n".join([shown, *notes]) if notes or not text.endswith("\n") else shown + "\n", None
    )
