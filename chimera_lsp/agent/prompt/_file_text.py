"""An attached file as the model gets it: its text once, and after that only what changed."""

from dataclasses import dataclass
from pathlib import Path

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.changes import FileChange, plain, same_content
from chimera_lsp._values.markdown import fenced
from chimera_lsp.agent._seen import SeenFiles
from chimera_lsp.tools.files._page import Lines, Page, lines_of, page_of

_LINES_ABOVE = 30
_LINES_NEARBY = 10
_NEIGHBOURHOOD_CHARS = 8000
_CURSOR_LINE_CHARS = 200


@dataclass(frozen=True)
class FileText:
    path: Path
    label: str
    text: str
    seen: SeenFiles

    async def news(self, near: int | None, room: int) -> str:
        """What the model lacks of the file. Of a long one, the part around the line `near`."""
        path, text, seen = self.path, self.text, self.seen
        known = seen.known_text(path)
        if seen.knows(path, text) or same_content(known, text):
            return f"File {self.label}: as you last saw or edited it."
        if known is not None:
            diff = await in_thread(FileChange(path, plain(known), plain(text)).diff, self.label)
            if len(diff) < min(room, len(text) // 2):
                seen.mark_seen(path, text)
                return f"File {self.label} has changed since you saw it:\n{fenced(diff, 'diff')}"
        page = page_of(text, 1, None, room)
        needed = page.lines
        if page.lines and near:
            count = len(lines_of(text))
            near = min(near, count)
            page = self._around(near, min(room, _NEIGHBOURHOOD_CHARS))
            needed = (max(near - _LINES_NEARBY, 1), min(near + _LINES_NEARBY, count))
        if any(lines and seen.knows(path, text, lines) for lines in (needed, page.lines)):
            return f"File {self.label}: unchanged since you saw a part of it."
        seen.mark_seen(path, text, page.lines)
        return f"File {self.label}:\n{fenced(page.text)}"

    def _around(self, line: int, room: int) -> Page:
        page = page_of(self.text, max(line - _LINES_ABOVE, 1), None, room)
        falls_short = page.lines and page.lines[1] < line
        return page_of(self.text, line, None, room) if falls_short else page

    def part(self, lines: Lines, room: int) -> str:
        page = page_of(self.text, lines[0], lines[1] - lines[0] + 1, room)
        self.seen.mark_seen(self.path, self.text, page.lines)
        return f"File {self.label}:\n{fenced(page.text)}"

    def selection(self, lines: Lines, room: int) -> str:
        first, last = lines
        selected = "\n".join(lines_of(self.text)[first - 1 : last])[:room]
        return f"The user selected lines {first}-{last}:\n{fenced(selected)}"

    def cursor(self, line: int, column: int) -> str:
        text = "".join(lines_of(self.text)[line - 1 : line])[:_CURSOR_LINE_CHARS]
        place = f"The user's cursor is at line {line}, column {column}"
        return f"{place}:\n{fenced(text)}" if text.strip() else f"{place}."
