"""A Wire whose other end is the editor."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

from chimera_lsp._changes import FileChange
from chimera_lsp._secrets import redact, unfinished_secret_length
from chimera_lsp.server._editor import Editor
from chimera_lsp.server._notifications import approval_params, method_of, params_of
from chimera_lsp.wire.types import (
    ApprovalRequest,
    Notice,
    TextDelta,
    ThinkingDelta,
    ToolOutput,
    TurnEnd,
    WireMessage,
    WireRequest,
)
from chimera_lsp.wire.wire import Wire

Delta = TextDelta | ThinkingDelta | ToolOutput

_BATCH_SECONDS = 0.012


class EditorWire(Wire):
    def __init__(self, editor: Editor, session_id: str | None, root: Path) -> None:
        super().__init__()
        self._editor = editor
        self._session_id = session_id
        self._root = root
        self._loop = asyncio.get_running_loop()
        self._stream: Delta | None = None
        """The latest delta, emptied: what it is a delta of."""
        self._batch: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        self.on_message(self._forward)

    def send_from_any_thread(self, message: WireMessage) -> None:
        self._loop.call_soon_threadsafe(self.send, message)

    async def async_request(self, request: Any) -> Any:
        try:
            return await super().async_request(request)
        finally:
            self._editor.requests.close(request.request_id)

    def _forward(self, message: WireMessage) -> None:
        if isinstance(message, Delta):
            return self._add_delta(message)
        self._end_stream()
        if isinstance(message, WireRequest):
            self._editor.requests.open(message, self._request_params(message), self.respond)
        else:
            self._notify(message)
            self._show_in_plain_editor(message)
        return None

    def _add_delta(self, delta: Delta) -> None:
        if (stream := replace(delta, text="")) != self._stream:
            self._end_stream()
            self._stream = stream
        self._batch.append(delta.text)
        if self._timer is None:
            self._send_batch()

    def _send_batch(self) -> None:
        """Send what has gathered, and gather again for a moment."""
        text = redact("".join(self._batch))
        ready = len(text) - unfinished_secret_length(text)
        self._batch, self._timer = [text[ready:]], None
        if ready and self._stream:
            self._notify(replace(self._stream, text=text[:ready]))
            self._timer = self._loop.call_later(_BATCH_SECONDS, self._send_batch)

    def _end_stream(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._stream and any(self._batch):
            self._notify(replace(self._stream, text="".join(self._batch)))
        self._stream, self._batch, self._timer = None, [], None

    def _notify(self, message: WireMessage) -> None:
        self._editor.client.notify(method_of(type(message)), params_of(message, self._session_id))

    def _show_in_plain_editor(self, message: WireMessage) -> None:
        client = self._editor.client
        if "chat" in client.flags:
            return
        if isinstance(message, Notice):
            client.show_message(message.text, message.level)
        elif isinstance(message, TurnEnd) and message.error:
            client.show_message(message.error, "error" if message.status == "failed" else "warning")

    def _request_params(self, request: WireRequest) -> dict[str, Any]:
        if isinstance(request, ApprovalRequest):
            return approval_params(request, self._session_id, self._locate)
        return params_of(request, self._session_id)

    def _locate(self, change: FileChange) -> tuple[str, str]:
        path = change.path
        label = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        return self._editor.documents.uri_of(path), label.as_posix()
