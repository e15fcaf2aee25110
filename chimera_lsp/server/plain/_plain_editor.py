"""The whole user interface, made of standard LSP alone."""

from collections.abc import Sequence

from lsprotocol import types

from chimera_lsp.host._events import ShowChanges
from chimera_lsp.host.changes._report import ChangesChanged
from chimera_lsp.server._editor import Editor
from chimera_lsp.server.plain._changes_page import ChangesPage
from chimera_lsp.server.plain._command_results import Outcomes
from chimera_lsp.server.plain._message_requests import Prompts
from chimera_lsp.server.plain._page_files import Pages
from chimera_lsp.server.plain._reply_page import Replies
from chimera_lsp.server.plain._request_pages import RequestPages
from chimera_lsp.server.rpc._client import Level
from chimera_lsp.server.ui._actions import Action, action, lines_of
from chimera_lsp.server.ui._attention import Attention
from chimera_lsp.server.ui._code_actions import asking_actions
from chimera_lsp.wire.types import Notice, TurnEnd, WireMessage


class PlainEditor:
    def __init__(self, editor: Editor, attention: Attention) -> None:
        self._editor = editor
        self._attention = attention
        self.pages = Pages(editor, attention)
        self.requests = RequestPages(editor, self.pages, attention)
        self.replies = Replies(editor, self.pages, attention)
        self.changes = ChangesPage(editor, self.pages)
        self.outcomes = Outcomes(editor, self.pages, self.changes)
        if "chat" not in editor.client.flags:
            editor.on_message.append(self._follow)
        editor.presenter = Prompts(editor, self.requests, attention).present

    def _follow(self, message: WireMessage, session_id: str | None) -> None:
        editor = self._editor
        if isinstance(message, Notice) and message.text:
            editor.client.show_message(message.text, message.level)
        elif isinstance(message, TurnEnd) and message.error:
            level: Level = "error" if message.status == "failed" else "warning"
            editor.client.show_message(message.error, level)
        elif isinstance(message, ChangesChanged):
            editor.tasks.start(self.changes.refresh, message.turn_id)
        elif isinstance(message, ShowChanges) and session_id:
            session = editor.host.find_session(session_id)
            editor.tasks.start(self.changes.show, session, message.turn_id, message.all)

    def code_actions(self, params: types.CodeActionParams, fixes: Sequence[Action]) -> list[Action]:
        """All that is offered at a place. `fixes` are a review's."""
        client, uri = self._editor.client, params.text_document.uri
        document = self._editor.documents.by_uri.get(uri)
        self._attention.uri = uri
        actions = []
        if "chat" not in client.flags:
            actions += self.requests.code_actions(document, params.range)
            actions += self.replies.code_actions(document)
            actions += self.changes.code_actions(document, lines_of(params.range))
        actions += fixes
        if self.pages.is_page(document):
            if self.replies.is_working:
                actions.append(action("Stop the turn", "cancel"))
        elif document:
            actions += asking_actions(document, params, client.encoding)
        wanted = [each for each in actions if _is_wanted(each, params.context.only)]
        if client.takes_action_literals:
            return wanted
        return [each.get("command", each) for each in wanted]


def _is_wanted(offered: Action, only: Sequence[str] | None) -> bool:
    kinds = (getattr(wanted, "value", wanted) for wanted in only or ())
    return not only or any(f"{offered['kind']}.".startswith(f"{kind}.") for kind in kinds)
