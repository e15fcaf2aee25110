"""Asks the user to trust a project, without holding anything up."""

import time
from collections.abc import Callable
from pathlib import Path

from chimera_lsp._system.folders import PROJECT_FOLDER
from chimera_lsp.host._requests import Requests
from chimera_lsp.host.projects._project_files import ProjectFiles
from chimera_lsp.host.projects._trust import Trust
from chimera_lsp.wire.types import UserQuestion

_REFUSE, _TRUST = "Don't trust", "Trust"
# A save reaches the disk before the editor reports that it was the user's.
_SECONDS_FOR_DID_SAVE = 1.5


class TrustQuestion:
    def __init__(
        self,
        requests: Requests,
        trust: Trust,
        decide: Callable[[ProjectFiles, bool], None],
        is_open: Callable[[Path], bool],
    ) -> None:
        self._requests = requests
        self._is_open = is_open
        self._trust = trust
        self._decide = decide
        self._digest: str | None = None
        self._due: float | None = None
        self._request_id: str | None = None

    def update(self) -> None:
        """Keep one question open about the content as it is now, for as long as that is new."""
        trust, files = self._trust, self._trust.current
        digest = files.digest if files.contents and trust.decision is None else None
        if digest != self._digest:
            self._requests.close(self._request_id)
            changed = trust.accepted.differences(files) if trust.accepted else ()
            is_open = any(map(self._is_open, changed))
            self._digest = digest
            self._due = time.monotonic() + is_open * _SECONDS_FOR_DID_SAVE if digest else None
        if self._due is not None and time.monotonic() >= self._due:
            self._due, trust.was_asked = None, True
            self._ask(files)

    def _ask(self, files: ProjectFiles) -> None:
        def on_answer(answer: str) -> None:
            if answer in (_REFUSE, _TRUST):
                self._decide(files, answer == _TRUST)

        news = " has changed. It" if self._trust.accepted else ""
        text = (
            f"Trust {files.root.name}? Its {PROJECT_FOLDER}/ folder{news} would {files.summary()}."
        )
        question = UserQuestion(text, [_REFUSE, _TRUST], "trust", files.detail(), timeout=None)
        self._request_id = self._requests.offer(question, None, on_answer)
