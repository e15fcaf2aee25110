"""A review's findings as diagnostics that stay on their code while the user types."""

import asyncio
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from chimera_lsp._changes import (
    BOM,
    Hunk,
    find_hunks,
    plain,
    split_lines,
    usual_ending,
    with_ending,
)
from chimera_lsp.server._actions import Action, action, excerpt
from chimera_lsp.server._client import inert, visible
from chimera_lsp.server._diagnostics import Diagnostic
from chimera_lsp.server._documents import Document, width
from chimera_lsp.server._editor import Editor
from chimera_lsp.server._edits import versioned_edit
from chimera_lsp.tools._text import pattern_for

_SEVERITIES = {"error": 1, "warning": 2, "info": 3}
_PAUSE_SECONDS = 0.05

Range = dict[str, dict[str, int]]


@dataclass(eq=False)
class Finding:
    path: Path
    quote: str
    message: str
    severity: str
    replacement: str | None
    first: int
    end: int
    """With `first`, the lines that hold the quote, or held it. From 0, and `end` is left out."""
    range: Range | None = None
    """None while the quoted code is gone. An undo can bring it back."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    def shift(self, hunks: list[Hunk]) -> None:
        first, end = self.first, self.end
        for hunk in hunks:
            growth = hunk.new_end - hunk.old_end
            if hunk.old_end <= self.first and hunk.old_start < self.end:
                first, end = self.first + growth, self.end + growth
            elif hunk.old_start < self.end or hunk.old_end == self.first:
                first, end = min(first, hunk.new_start), max(self.end + growth, hunk.new_end)
        self.first, self.end = first, end

    def is_fixed_in(self, lines: list[str]) -> bool:
        """For a fix that only adds to the quote, which is therefore still there afterwards."""
        fix = self.replacement or ""
        reach = fix.count("\n")
        around = lines[max(self.first - reach, 0) : self.end + reach]
        return self.quote in fix and fix in plain("".join(around))

    def place(self, lines: list[str], encoding: str) -> None:
        text = "".join(lines[self.first : self.end])
        matches = list(pattern_for(self.quote).finditer(text))
        if len(matches) != 1 or self.is_fixed_in(lines):
            self.range = None
            return

        def position(offset: int) -> dict[str, int]:
            passed = split_lines(text[:offset] + "|")
            line = self.first + len(passed) - 1
            return {"line": line, "character": width(passed[-1][:-1], encoding)}

        start, end = map(position, matches[0].span())
        self.range = {"start": start, "end": end}
        self.first, self.end = start["line"], end["line"] + 1

    def diagnostic(self) -> Diagnostic:
        fix = self.replacement
        advice = "" if fix is None else f"\nFix: {fix}" if fix else "\nFix: remove it."
        return {
            "range": self.range,
            "severity": _SEVERITIES[self.severity],
            "source": "chimera",
            "message": visible(self.message + advice),
        }


@dataclass
class _File:
    lines: list[str]
    """The text that the findings' positions refer to."""
    findings: list[Finding] = field(default_factory=list)
    is_behind: bool = False


class Findings:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._files: dict[Path, _File] = {}
        self._timer: asyncio.TimerHandle | None = None
        editor.documents.on_open.append(self._note_change)
        editor.documents.on_change.append(self._note_change)

    def add(self, finding: Finding, text: str) -> None:
        """`text` is what the finding's lines were counted in."""
        lines = split_lines(text.removeprefix(BOM))
        file = self._files.setdefault(finding.path, _File(lines))
        self._follow(file, lines)
        finding.place(lines, self._editor.client.encoding)
        file.findings.append(finding)
        file.is_behind = True
        self._publish()

    def dismiss(self, finding_id: str | None = None, within: Path | None = None) -> None:
        """One finding, or those of a file or folder, or all."""
        for path, file in list(self._files.items()):
            if within is None or path.is_relative_to(within):
                file.findings = [
                    each for each in file.findings if finding_id not in (None, each.id)
                ]
                if not file.findings:
                    del self._files[path]
        self._publish()

    def code_actions(self, uri: str, first_line: int, last_line: int) -> list[Action]:
        document = self._editor.documents.by_uri.get(uri)
        if document is None or document.path not in self._files:
            return []
        file = self._files[document.path]
        self._follow(file, document.lines)
        return [
            offer
            for finding in file.findings
            if finding.range and finding.first <= last_line and first_line < finding.end
            for offer in self._actions(finding, document)
        ]

    def _actions(self, finding: Finding, document: Document) -> Iterator[Action]:
        about = excerpt(finding.message)
        if finding.replacement is not None:
            ending = usual_ending("".join(document.lines[max(finding.first - 1, 0) : finding.end]))
            change = {"range": finding.range, "newText": with_ending(finding.replacement, ending)}
            yield {
                "title": inert(f"Fix: {about}"),
                "kind": "quickfix",
                "diagnostics": [finding.diagnostic()],
                "edit": versioned_edit(self._editor.client, document, [change]),
            }
        yield action(f"Dismiss: {about}", "review.dismiss", "quickfix", findingId=finding.id)

    def _note_change(self, document: Document) -> None:
        # A keystroke only leaves a mark. The comparing waits for a pause.
        if document.path in self._files:
            self._files[document.path].is_behind = True
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._publish)

    def _follow(self, file: _File, lines: list[str]) -> None:
        if lines == file.lines:
            return
        hunks = find_hunks(
            *([line.rstrip("\r\n") for line in each] for each in (file.lines, lines))
        )
        file.lines = list(lines)
        for finding in file.findings:
            finding.shift(hunks)
            finding.place(lines, self._editor.client.encoding)

    def _publish(self) -> None:
        shown = {}
        for path, file in self._files.items():
            if file.is_behind and (document := self._editor.documents.at(path)):
                self._follow(file, document.lines)
            file.is_behind = False
            shown[path] = [finding.diagnostic() for finding in file.findings if finding.range]
        self._editor.diagnostics.set(self, shown)
