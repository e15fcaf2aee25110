"""What the user seems to be doing: LSP reports neither the focus nor the mode."""

import asyncio
import time

from lsprotocol import types

from chimera_lsp.server.buffers._documents import Document, Documents

_PAUSE_SECONDS = 1.5
_DELIBERATE_COMMANDS = {f"chimera.{name}" for name in ("run", "review", "respond", "show")}


class Attention:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self.uri: str | None = None
        """The document in which the user was last seen."""
        self.typing: tuple[Document, int] | None = None
        """The document and line of their latest typing, if it came after they last turned to
        the agent. No pause ends it: they may be thinking, with the next key on its way."""
        self._typed_at = 0.0

    def changed(self, params: types.DidChangeTextDocumentParams) -> None:
        document = self._documents.by_uri.get(params.text_document.uri)
        # The lock is held while an edit of the agent's lands.
        if document and params.content_changes and not document.lock.locked():
            span = getattr(params.content_changes[-1], "range", None)
            self.uri, self.typing = document.uri, (document, span.start.line if span else 0)
            self._typed_at = time.monotonic()

    def commanded(self, name: str) -> None:
        # The other commands may come from a status line or a timer.
        if name in _DELIBERATE_COMMANDS:
            self.turned_to_agent()

    def turned_to_agent(self) -> None:
        self.typing = None

    async def pause(self) -> None:
        """Returns once no key has come for a moment."""
        while self.typing and (left := self._typed_at + _PAUSE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
