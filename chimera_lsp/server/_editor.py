"""The services that every project and session shares: one editor, and the ways to reach it."""

from collections.abc import Callable
from pathlib import Path

from chimera_lsp.server._buffers import EditorEnvironment
from chimera_lsp.server._client import Client
from chimera_lsp.server._diagnostics import Diagnostics
from chimera_lsp.server._disk_copies import DiskCopies
from chimera_lsp.server._documents import Document, Documents
from chimera_lsp.server._notifications import params_of
from chimera_lsp.server._requests import Requests
from chimera_lsp.server._tasks import Tasks
from chimera_lsp.wire.types import UserAnswer, UserQuestion


class Editor:
    def __init__(self, client: Client, documents: Documents) -> None:
        self.client = client
        self.documents = documents
        self.tasks = Tasks()
        self.diagnostics = Diagnostics(client, documents)
        self.requests = Requests(client, self.tasks)
        self._copies = DiskCopies(client)

    async def start(self) -> None:
        await self.tasks.open()
        self.documents.on_open.append(self._compare_with_disk)
        for document in self.documents.by_uri.values():
            self._compare_with_disk(document)

    def environment(self, workdir: Path) -> EditorEnvironment:
        return EditorEnvironment(workdir, self.client, self.documents, self._copies)

    def offer(
        self, question: UserQuestion, session_id: str | None, on_answer: Callable[[str], None]
    ) -> str:
        """Ask a question that holds nothing up. Returns its id, to withdraw it by."""

        def deliver(response: UserAnswer) -> None:
            on_answer(response.answer)

        self.requests.open(question, params_of(question, session_id), deliver)
        return question.request_id

    def _compare_with_disk(self, document: Document) -> None:
        # Now, because only now can a clean buffer be told from one with unsaved text.
        if document.path:
            self.tasks.start(self._copies.look, document)
