"""The conversation as a Markdown page, for an editor that draws no chat."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from lsprotocol import types

from chimera_lsp._errors import ChimeraError
from chimera_lsp.server._actions import Action, action, excerpt
from chimera_lsp.server._attention import Attention
from chimera_lsp.server._documents import Document
from chimera_lsp.server._editor import Editor
from chimera_lsp.server._page import Page
from chimera_lsp.server._pages import Pages, hint_at
from chimera_lsp.server._session import Job, Session
from chimera_lsp.server._turn_text import TurnText

_TURNS_SHOWN = 20
_FOLLOW_UP = "Type a follow-up here. A code action sends it."


@dataclass
class _Thread:
    session: Session
    turns: deque[TurnText] = field(default_factory=lambda: deque(maxlen=_TURNS_SHOWN))
    """Newest first."""


def _draft(page: Page, thread: _Thread) -> str:
    """What is typed in the page and has not been sent."""
    return "" if any(page.typed in turn.prompts for turn in thread.turns) else page.typed


class Replies:
    def __init__(self, editor: Editor, pages: Pages, attention: Attention) -> None:
        self._editor = editor
        self._pages = pages
        self._attention = attention
        self._threads: dict[str, _Thread] = {}
        self._latest: _Thread | None = None
        self._shown: dict[Page, _Thread] = {}
        self._is_unread = False

    @property
    def is_working(self) -> bool:
        return any(thread.session.jobs for thread in self._threads.values())

    def follow(self, session: Session, job: Job, is_current: bool) -> None:
        """Called when a job begins, and when it is done. A review's session is never current."""
        if "chat" in self._editor.client.flags or not (is_current or session.id in self._threads):
            return
        thread = self._latest = self._threads.setdefault(session.id, _Thread(session))
        if not job.done.is_set():
            thread.turns.appendleft(TurnText(session.wire, job.end))
            self._mark_read()
        elif not job.is_awaited:
            self._editor.tasks.start(self._announce, session, job)

    async def show(self) -> None:
        if (thread := self._latest) is None:
            raise ChimeraError('There is no reply yet. Ask with chimera.run "your request".')
        self._mark_read()
        # Pages that hold no draft make way for the new one.
        for page in [page for page in self._shown if not _draft(page, self._shown[page])]:
            del self._shown[page]
            self._pages.remove(page)
        page = self._pages.new("reply", "md", self._text(thread))
        self._shown[page] = thread
        await self._pages.show(page)

    def code_actions(self, document: Document | None) -> Iterator[Action]:
        if self._is_unread:
            yield action("Show Chimera's reply", "show")
        for page, thread in self._shown.items():
            if page.document is document and document is not None:
                session_id = thread.session.id
                if typed := _draft(page, thread):
                    yield action(
                        f"Send: {excerpt(typed)}", "run", prompt=typed, sessionId=session_id
                    )
                if not thread.session.jobs and thread.turns[0].end.changed_files:
                    yield action("Undo the last changes to files", "undo", sessionId=session_id)

    async def _announce(self, session: Session, job: Job) -> None:
        client, end = self._editor.client, job.end
        if end.status == "cancelled":
            return client.show_message("Stopped.")
        requests = self._editor.requests.by_id.values()
        # A plan is the page of its own question.
        if any(entry.params["sessionId"] == session.id for entry in requests):
            return None
        if (typing := self._attention.typing) is None:
            await self.show()
            return None if end.error else client.show_message("Done.")
        self._is_unread = True
        document, line = typing
        if document.path:
            message = "Chimera has replied. A code action shows it."
            hint = hint_at(line, message, types.DiagnosticSeverity.Information)
            self._editor.diagnostics.set(self, {document.path: [hint]})
        await self._attention.pause()
        if self._is_unread and not end.error:
            client.show_message("Done. A code action shows the reply.")
        return None

    def _mark_read(self) -> None:
        self._is_unread = False
        self._editor.diagnostics.set(self, {})

    def _text(self, thread: _Thread) -> str:
        env = thread.session.project.env
        newest, *earlier = (turn.markdown(env._label) for turn in thread.turns)
        parts = [newest]
        if unsaved := ", ".join(map(env._label, env._unsaved_edits())):
            parts.append(f"**Not saved yet:** {unsaved}")
        parts.append(f"*{_FOLLOW_UP}*")
        if earlier:
            parts += ["---", "# Earlier, newest first", *earlier]
        return "\n\n".join(parts) + "\n\n"
