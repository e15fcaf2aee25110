"""One document that the server wrote for the user, and what they have typed into it since."""

import re
from pathlib import Path

from chimera_lsp._system.secrets import redact
from chimera_lsp._values.changes import Hunk, find_hunks, plain, split_lines
from chimera_lsp.server.buffers._documents import Document
from chimera_lsp.server.rpc._client import visible

# Vim reads options from a file's first and last five lines, Emacs from its first and its end.
_MODELINE = re.compile(r"\b(?:vi|[Vv]im[<=>]?\d*|ex):|-\*-")
_MODELINES = 5
_LOCAL_VARIABLES = re.compile("Local Variables:", re.IGNORECASE)


class Page:
    def __init__(self, path: Path, text: str, invitation: str = "") -> None:
        """`invitation` is a line of the text that the user may type on, or over."""
        lines = split_lines(visible(redact(plain(text))))
        ends = "".join(lines[:_MODELINES] + lines[-_MODELINES:])
        guard = ["# vim: nomodeline\n"] if _MODELINE.search(ends) else []
        self.path = path
        self.top = len(guard)
        """The line at which `text` begins."""
        self.lines = guard + lines + (["\f\n"] if _LOCAL_VARIABLES.search(text) else [])
        self.document: Document | None = None
        self._invitation = invitation
        self._compared: tuple[str, list[str], list[Hunk]] | None = None

    @property
    def typed(self) -> str:
        """The text that the user has added, anywhere in the page."""
        lines, hunks = self._comparison()
        return "".join(self._addition(hunk, lines) or "" for hunk in hunks).strip()

    @property
    def is_rewritten(self) -> bool:
        """Whether some of the server's own text is changed or gone."""
        lines, hunks = self._comparison()
        return any(self._addition(hunk, lines) is None for hunk in hunks)

    def line_now(self, line: int) -> int:
        """Where a line of the original text has moved to."""
        line += self.top
        above = (hunk for hunk in self._comparison()[1] if hunk.old_end <= line)
        return line + max(((h.old_end, h.new_end - h.old_end) for h in above), default=(0, 0))[1]

    def _comparison(self) -> tuple[list[str], list[Hunk]]:
        if self.document is None or not self.document.is_open or self.document.lines == self.lines:
            return self.lines, []
        text = self.document.text
        if self._compared is None or self._compared[0] is not text:
            lines = split_lines(plain(text))
            self._compared = text, lines, find_hunks(self.lines, lines)
        return self._compared[1:]

    def _addition(self, hunk: Hunk, lines: list[str]) -> str | None:
        old = "".join(self.lines[hunk.old_start : hunk.old_end]).strip()
        new = "".join(lines[hunk.new_start : hunk.new_end])
        if self._invitation and self._invitation in old:
            old, new = old.replace(self._invitation, "").strip(), new.replace(self._invitation, "")
        if not old:
            return new
        # Text on a line of the page is an edit of that line, unless it has its own line too.
        return new.replace(old, "", 1) if f"\n{old}\n" in f"\n{new}\n" else None
