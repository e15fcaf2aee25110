"""A Wire whose other end is the front. It batches deltas, and keeps keys out of them."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from chimera_lsp._system.secrets import redact, unfinished_secret_length
from chimera_lsp.host._front import Services
from chimera_lsp.host._requests import OpenRequest, Option
from chimera_lsp.host.sessions._recording import Recording
from chimera_lsp.host.sessions._story import Story
from chimera_lsp.wire.types import (
    ApprovalRequest,
    TextDelta,
    ThinkingDelta,
    ToolOutput,
    WireMessage,
    WireRequest,
)
from chimera_lsp.wire.wire import Wire

Delta = TextDelta | ThinkingDelta | ToolOutput

_BATCH_SECONDS = 0.012


class FrontWire(Wire):
    def __init__(
        self,
        services: Services,
        session_id: str | None,
        label: Callable[[Path], str],
        title: Callable[[], str] = str,
        options: Callable[[ApprovalRequest], Sequence[Option]] = lambda request: (),
    ) -> None:
        super().__init__()
        self._services = services
        self._session_id = session_id
        self._label = label
        self._title = title
        self._options = options
        self._story = Story()
        self.recordings: list[Recording] = []
        self._loop = asyncio.get_running_loop()
        self._stream: Delta | None = None
        """The latest delta, emptied: what it is a delta of."""
        self._batch: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        self.on_message(self._forward)

    def send(self, message: WireMessage) -> None:
        super().send(self._story.told(message))

    def send_from_any_thread(self, message: WireMessage) -> None:
        self._loop.call_soon_threadsafe(self.send, message)

    async def async_request(self, request: Any) -> Any:
        try:
            return await super().async_request(request)
        finally:
            self._services.requests.close(request.request_id)

    def _forward(self, message: WireMessage) -> None:
        if isinstance(message, Delta):
            return self._add_delta(message)
        self._end_stream()
        if isinstance(message, WireRequest):
            options = self._options(message) if isinstance(message, ApprovalRequest) else ()
            entry = OpenRequest(message, self._session_id, self.respond, options, self._label)
            entry.session_title = self._title()
            self._services.requests.open(entry)
        else:
            self._notify(message)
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
        for recording in list(self.recordings):
            recording.note(message)
        self._services.front.send(message, self._session_id)
