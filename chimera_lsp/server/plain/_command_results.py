"""Lets a user who has no plugin see what came of a command."""

import json
from collections.abc import Awaitable
from typing import Any

from pygls.exceptions import JsonRpcException

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp._values.markdown import fenced
from chimera_lsp.server._editor import Editor
from chimera_lsp.server.plain._changes_page import ChangesPage
from chimera_lsp.server.plain._page import Page
from chimera_lsp.server.plain._page_files import Pages
from chimera_lsp.server.rpc._client import member

_BEGIN_TURNS = {"run", "retry", "review"}
_RESTORE_FILES = {"undo", "redo"}
_SPEAK_FOR_THEMSELVES = {
    *_BEGIN_TURNS,
    *_RESTORE_FILES,
    "review.dismiss",
    "respond",
    "cancel",
    "show",
}
_QUERIES = {"status", "pending", "models", "complete", "command", "locate", "process.output"}
_HELD_UP = "This goes on once you answer the request that waits, with a code action."


class Outcomes:
    def __init__(self, editor: Editor, pages: Pages, changes: ChangesPage) -> None:
        self._host = editor.host
        self._changes = changes
        self._client = editor.client
        self._requests = editor.requests
        self._pages = pages
        self._page: Page | None = None

    async def of(self, name: str, command: Awaitable[Any]) -> Any:
        try:
            result = await command
        except JsonRpcException as error:
            # Helix only logs a command's error, and drops its result.
            if self._client.is_helix:
                self._client.show_message(error.message, "error")
            raise
        if "chat" not in self._client.flags:
            await self._report(name.removeprefix("chimera."), result)
        return result

    async def _report(self, name: str, result: Any) -> None:
        if name in _BEGIN_TURNS and result["turnId"] and "status" not in result:
            is_held_up = self._requests.is_open_in(result["sessionId"])
            self._client.show_message(_HELD_UP if is_held_up else "Working…")
        elif name == "cancel" and not result:
            self._client.show_message("Nothing is running.")
        elif name == "respond":
            self._client.show_message("Answered." if result else "That request is no longer open.")
        elif self._client.is_helix and name in _RESTORE_FILES and result["conflicts"]:
            # Any other server's progress wipes a message, and the edits have just woken them.
            await self._show_page(name, result["message"])
        elif self._client.is_helix and name == "changes":
            await self._show_changes(result["turnId"])
        elif self._client.is_helix and name not in _SPEAK_FOR_THEMSELVES:
            await self._show_result(name, result)

    async def _show_changes(self, turn_id: str | None) -> None:
        try:
            session = await self._host.earlier_session(None)
            await self._changes.show(session, turn_id, whole_session=turn_id is None)
        except ChimeraError as error:
            self._client.show_message(str(error))

    async def _show_result(self, name: str, result: Any) -> None:
        if name in _QUERIES or name.endswith(".list"):
            text = json.dumps(result, indent=2, ensure_ascii=False)
            await self._show_page(name, fenced(text, "json"))
        elif result is False or member(result, "compacted") is False:
            self._client.show_message(f"{name} found nothing to do.")
        else:
            self._client.show_message(f"{name} is done.")

    async def _show_page(self, name: str, text: str) -> None:
        if self._page:
            self._pages.remove(self._page)
        self._page = self._pages.new("result", "md", f"# chimera.{name}\n\n{text}\n")
        await self._pages.show(self._page)
