"""Changes to a file's text as plain values: their hunks and diff."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_ENDING = re.compile(r"\r\n|\r|\n")
_UNDECODED = re.compile("[\ud800-\udfff]")
_CONTEXT_LINES = 3
# Past this many differing lines, difflib skips very common lines to stay quick.
_EXACT_DIFF_LINES = 1000


def split_lines(text: str) -> list[str]:
    """Lines with their endings, as editors count them: `str.splitlines` knows more breaks."""
    return _LINE.findall(text)


def with_ending(text: str, ending: str) -> str:
    return _LINE_ENDING.sub(ending, text) if "\r" in text or ending != "\n" else text


def usual_ending(text: str) -> str:
    """The line ending that most of the text's lines have."""
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(counts, key=counts.__getitem__)


def plain(text: str) -> str:
    """The text as a model reads and writes it: LF endings and no BOM."""
    return with_ending(text.removeprefix(BOM), "\n")


def displayable(text: str) -> str:
    """The text with each byte that was not UTF-8 shown as U+FFFD."""
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)


def same_content(first: str | None, second: str | None) -> bool:
    """Whether two texts differ at most in what editors add or hide on loading and saving."""
    if first is None or second is None or first == second:
        return first == second
    return plain(first).removesuffix("\n") == plain(second).removesuffix("\n")


@dataclass(frozen=True, slots=True)
class Save:
    """A buffer was saved in the editor."""

    path: Path
    before: str
    after: str
    by_user: bool
    """Whether all that changed was the user's own typing."""


@dataclass(frozen=True, slots=True)
class Hunk:
    """One run of changed lines. Ranges count lines from 0 and leave out their end."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def find_hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    shorter = min(len(old), len(new))
    head = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    tail = next((i for i in range(shorter - head) if old[-1 - i] != new[-1 - i]), shorter - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _EXACT_DIFF_LINES)
    return [
        Hunk(head + old_start, head + old_end, head + new_start, head + new_end)
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if tag != "equal"
    ]


@dataclass(frozen=True)
class FileChange:
    """A file's whole text before and after. `None` means that there is no such file."""

    path: Path
    before: str | None
    after: str | None

    @property
    def kind(self) -> Literal["create", "edit", "delete"]:
        return "create" if self.before is None else "delete" if self.after is None else "edit"

    @cached_property
    def old_lines(self) -> list[str]:
        return split_lines(self.before or "")

    @cached_property
    def new_lines(self) -> list[str]:
        return split_lines(self.after or "")

    @cached_property
    def hunks(self) -> list[Hunk]:
        """Never empty for a real change, so that an empty new file can be accepted too."""
        hunks = find_hunks(self.old_lines, self.new_lines)
        return hunks or ([] if self.kind == "edit" else [Hunk(0, 0, 0, 0)])

    def only(self, accepted: Collection[int]) -> "FileChange":
        """This change with just the hunks at these indexes."""
        chosen = [hunk for index, hunk in enumerate(self.hunks) if index in accepted]
        if len(chosen) == len(self.hunks):
            return self
        lines = list(self.old_lines)
        for hunk in reversed(chosen):
            lines[hunk.old_start : hunk.old_end] = self.new_lines[hunk.new_start : hunk.new_end]
        return replace(self, after=_join(lines, self.before or "") if chosen else self.before)

    def diff(self, label: str) -> str:
        """A unified diff for reading, with LF endings."""
        old = "/dev/null" if self.before is None else f"a/{label}"
        new = "/dev/null" if self.after is None else f"b/{label}"
        sections = (line for group in self._groups() for line in self._section(group))
        return displayable(f"--- {old}\n+++ {new}\n" + "".join(sections))

    def _groups(self) -> list[list[Hunk]]:
        groups: list[list[Hunk]] = []
        for hunk in self.hunks:
            if groups and hunk.old_start - groups[-1][-1].old_end <= 2 * _CONTEXT_LINES:
                groups[-1].append(hunk)
            else:
                groups.append([hunk])
        return groups

    def _section(self, group: list[Hunk]) -> Iterator[str]:
        first, last = group[0], group[-1]
        above = min(_CONTEXT_LINES, first.old_start)
        below = min(_CONTEXT_LINES, len(self.old_lines) - last.old_end)
        old = _span(first.old_start - above, last.old_end + below)
        new = _span(first.new_start - above, last.new_end + below)
        yield f"@@ -{old} +{new} @@\n"
        position = first.old_start - above
        for hunk in group:
            yield from _marked(" ", self.old_lines[position : hunk.old_start])
            yield from _marked("-", self.old_lines[hunk.old_start : hunk.old_end])
            yield from _marked("+", self.new_lines[hunk.new_start : hunk.new_end])
            position = hunk.old_end
        yield from _marked(" ", self.old_lines[position : position + below])


def _join(lines: Sequence[str], original: str) -> str:
    """Join lines, ending any that was a file's last and no longer is."""
    ending = usual_ending(original)
    inner = (line if line.endswith(("\n", "\r")) else line + ending for line in lines[:-1])
    return "".join(inner) + "".join(lines[-1:])


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        note = "" if line.endswith(("\n", "\r")) else "\\ No newline at end of file\n"
        yield mark + line.removeprefix(BOM).rstrip("\r\n") + "\n" + note
