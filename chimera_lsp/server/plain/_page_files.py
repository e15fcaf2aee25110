"""Writes pages to private files, opens them in the editor, and removes them."""

import contextlib
import itertools
import shutil
import uuid
from pathlib import Path

from filelock import FileLock
from lsprotocol import types

from chimera_lsp._system.folders import data_folder, make_private_folder, write_private
from chimera_lsp._values.errors import describe
from chimera_lsp.server._editor import Editor
from chimera_lsp.server.buffers._documents import Document
from chimera_lsp.server.plain._page import Page
from chimera_lsp.server.rpc._client import Client, member, visible
from chimera_lsp.server.rpc._protocol import ClientError
from chimera_lsp.server.ui._actions import HINT
from chimera_lsp.server.ui._attention import Attention
from chimera_lsp.server.ui._diagnostics import Diagnostic

_LOCK = ".lock"
_DONE_WITH = "This page is done with. You can close it."


def hint_at(line: int, message: str, severity: types.DiagnosticSeverity) -> Diagnostic:
    span = {"start": {"line": line, "character": 0}, "end": {"line": line, "character": 9999}}
    fields = {"severity": severity.value, "source": "chimera", "data": HINT}
    return {"range": span, **fields, "message": visible(message)}


class Pages:
    """Each text gets a new file: editors do not load a changed one again unasked, and an edit
    would leave a modified buffer that stands in the way of quitting."""

    def __init__(self, editor: Editor, attention: Attention) -> None:
        self._editor = editor
        self._client: Client = editor.client
        self._attention = attention
        self._folder = data_folder().resolve() / "pages" / uuid.uuid4().hex[:8]
        self._lock = _lock_of(self._folder)
        self._is_closed = False
        self._numbers = itertools.count(1)
        self._done: list[Page] = []
        self._by_path: dict[Path, Page] = {}
        editor.documents.on_open.append(self._opened)

    def new(self, name: str, extension: str, text: str, invitation: str = "") -> Page:
        path = self._folder / f"{name}-{next(self._numbers)}.chimera.{extension}"
        page = self._by_path[path] = Page(path, text, invitation)
        return page

    def is_page(self, document: Document | None) -> bool:
        return bool(document and document.path and document.path.parent == self._folder)

    async def show(self, page: Page) -> bool:
        """Returns whether the editor opened it. If not, the user is told."""
        if self._is_closed:
            return False
        try:
            self._write(page)
        except OSError as error:
            self._client.show_message(f"A page cannot be written. {describe(error)}", "warning")
            return False
        uri = self._editor.documents.uri_of(page.path)
        params = {"uri": uri, "takeFocus": self._replaces_a_page()}
        if self._client.is_helix:
            self._attention.uri = uri
        with contextlib.suppress(ClientError):
            answer = await self._client.request(types.WINDOW_SHOW_DOCUMENT, params)
            if member(answer, "success") is True:
                return True
        self._client.show_message(f"The editor opened no page. Open {page.path}", "warning")
        return False

    def remove(self, page: Page) -> None:
        """Delete its file, and have the editor close it where that loses nothing."""
        self._by_path.pop(page.path, None)
        document, typing = page.document, self._attention.typing
        is_open = document is not None and document.is_open
        if is_open and self._client.deletes_files and not (typing and typing[0] is document):
            self._editor.tasks.start(self._close, page)
        else:
            _delete(page.path)
            self._mark_done(page)

    def close(self) -> None:
        self._is_closed = True
        shutil.rmtree(self._folder, ignore_errors=True)

    def _mark_done(self, page: Page) -> None:
        """For a page that stays open. The mark covers it, to show wherever the cursor is."""
        self._done = [
            each for each in (*self._done, page) if each.document and each.document.is_open
        ]
        marks = {}
        for each in self._done:
            mark = hint_at(0, _DONE_WITH, types.DiagnosticSeverity.Warning)
            mark["range"]["end"]["line"] = len(each.lines)
            marks[each.path] = [mark | {"tags": [types.DiagnosticTag.Unnecessary.value]}]
        self._editor.diagnostics.set(self, marks)

    def _replaces_a_page(self) -> bool:
        # Helix always moves the focus. Told not to, it splits the view once more.
        seen_in = self._editor.documents.by_uri.get(self._attention.uri or "")
        return self._client.is_helix and self.is_page(seen_in)

    def _write(self, page: Page) -> None:
        if not self._lock.is_locked:
            _remove_abandoned(self._folder.parent)
            make_private_folder(self._folder)
            self._lock.acquire(blocking=True)
        if not page.path.exists():
            write_private(page.path, "".join(page.lines))

    async def _close(self, page: Page) -> None:
        uri = self._editor.documents.uri_of(page.path)
        deletion = {"kind": "delete", "uri": uri, "options": {"ignoreIfNotExists": True}}
        with contextlib.suppress(ClientError):
            params = {"label": "Chimera", "edit": {"documentChanges": [deletion]}}
            await self._client.request(types.WORKSPACE_APPLY_EDIT, params)
        _delete(page.path)

    def _opened(self, document: Document) -> None:
        self._attention.uri = document.uri
        if document.path and (page := self._by_path.get(document.path)):
            page.document = document


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder / _LOCK, mode=0o600, blocking=False, thread_local=False)


def _delete(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _remove_abandoned(parent: Path) -> None:
    """A server holds its folder's lock for life, so a free one was left by a killed server."""
    for lock in parent.glob(f"*/{_LOCK}"):
        with contextlib.suppress(OSError), _lock_of(lock.parent):
            shutil.rmtree(lock.parent)
