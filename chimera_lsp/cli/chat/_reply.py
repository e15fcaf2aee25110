"""Cuts Markdown that is still arriving into pieces that can each be drawn for good."""

import itertools
import re
from collections.abc import Iterator

from chimera_lsp.cli.chat.terminal._drawing import BLANK, Block, markdown

_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
# Until a reply is this long it is only shown, so a retried stream can replace it.
_HELD_LINES, _HELD_CHARS = 12, 1000
# Past this, a piece is cut even inside a block, so that drawing it never holds up a key.
_MOST_LINES, _MOST_CHARS = 60, 3000


class Reply:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._rest = ""
        """The line that is still arriving."""
        self._fence: str | None = None
        """The line that opened the code block in which the text now is."""
        self.has_printed = False

    def add(self, text: str) -> Iterator[Block]:
        """Gives the pieces that are now final."""
        *whole, self._rest = (self._rest + text).split("\n")
        for line in whole:
            yield from self._cut_before(line)
            yield from self._within_limit(line)
            self._follow_fence(line)
        if len(self._rest) > _MOST_CHARS:
            yield from self._within_limit(self._rest)
            self._rest = self._lines.pop()

    def unfinished(self) -> list[Block]:
        text = "\n".join([*self._lines, self._rest])
        if not text.strip():
            return []
        return [markdown(text)] if self.has_printed else [BLANK, markdown(text, "● ")]

    def _within_limit(self, line: str) -> Iterator[Block]:
        while len(line) > _MOST_CHARS:
            end = line.rfind(" ", 0, _MOST_CHARS) + 1 or _MOST_CHARS
            self._lines.append(line[:end])
            yield from self._cut()
            line = line[end:]
        self._lines.append(line)

    def _cut_before(self, line: str) -> Iterator[Block]:
        count, size = len(self._lines), sum(map(len, self._lines))
        is_held = not self.has_printed and count < _HELD_LINES and size < _HELD_CHARS
        if not count or is_held:
            return
        if not self._fence and line[:1].strip() and not self._lines[-1].strip():
            yield from self._cut()
            yield BLANK
        elif count >= _MOST_LINES or size >= _MOST_CHARS:
            head = self._head_of_table() if "|" in line and not self._fence else []
            yield from self._cut()
            self._lines += head

    def _head_of_table(self) -> list[str]:
        rows = list(itertools.takewhile(lambda line: "|" in line, reversed(self._lines)))
        return rows[:-3:-1] if len(rows) > 1 and not rows[-2].strip("|:- ") else []

    def _cut(self) -> list[Block]:
        rest, self._rest = self._rest, ""
        blocks, self._rest = self.unfinished(), rest
        self._lines = [self._fence.strip()] if self._fence else []
        self.has_printed |= bool(blocks)
        return blocks

    def _follow_fence(self, line: str) -> None:
        if not (found := _FENCE.match(line)):
            return
        rest = line[found.end() :]
        if self._fence is None:
            self._fence = None if "`" in rest else line
        elif not rest.strip() and not self._fence.strip().startswith(found[1] + found[1][0]):
            self._fence = None if found[1][0] == self._fence.strip()[0] else self._fence
