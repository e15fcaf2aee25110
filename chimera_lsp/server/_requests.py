"""The open approvals and questions. Whichever route answers first wins."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio

from chimera_lsp.server._client import Client
from chimera_lsp.server._notifications import method_of
from chimera_lsp.server._tasks import Tasks
from chimera_lsp.wire.types import WireRequest, WireResponse


@dataclass
class OpenRequest:
    request: WireRequest
    params: dict[str, Any]
    """As its notification gave it."""
    deliver: Callable[[Any], object]
    presenting: anyio.CancelScope = field(init=False)


class Requests:
    present: Callable[[OpenRequest], Awaitable[None]]
    """Puts a request before the user. It is cancelled when the request closes."""

    def __init__(self, client: Client, tasks: Tasks) -> None:
        self._client = client
        self._tasks = tasks
        self.by_id: dict[str, OpenRequest] = {}
        self.on_close: list[Callable[[OpenRequest], None]] = []

    def open(
        self, request: WireRequest, params: dict[str, Any], deliver: Callable[[Any], object]
    ) -> None:
        entry = self.by_id[request.request_id] = OpenRequest(request, params, deliver)
        self._client.notify(method_of(type(request)), params)
        entry.presenting = self._tasks.start(self._present, entry)

    def is_open_in(self, session_id: str) -> bool:
        return any(entry.params["sessionId"] == session_id for entry in self.by_id.values())

    def answer(self, response: WireResponse) -> bool:
        """Returns whether the request was still open."""
        entry = self.close(response.request_id)
        return entry is not None and entry.deliver(response) is not False

    def close(self, request_id: str | None) -> OpenRequest | None:
        if entry := self.by_id.pop(request_id or "", None):
            entry.presenting.cancel()
            resolved = {"sessionId": entry.params["sessionId"], "requestId": request_id}
            self._client.notify("chimera/requestResolved", resolved)
            for listener in self.on_close:
                listener(entry)
        return entry

    async def _present(self, entry: OpenRequest) -> None:
        if entry.request.request_id in self.by_id:
            await self.present(entry)
