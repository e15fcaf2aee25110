"""Shows a turn as standard work-done progress."""

import contextlib
from typing import Any

from lsprotocol import types

from chimera_lsp.server.rpc._client import Client, inert
from chimera_lsp.server.rpc._protocol import ClientError
from chimera_lsp.wire.types import (
    ApprovalRequest,
    StepBegin,
    ToolBegin,
    TurnEnd,
    UserQuestion,
    WireMessage,
)
from chimera_lsp.wire.wire import Wire


def token_of(turn_id: object) -> str:
    return f"chimera/{turn_id}"


class Progress:
    def __init__(self, client: Client, wire: Wire, turn_id: str) -> None:
        self._client = client
        self._token = token_of(turn_id)
        self._turn_id = turn_id
        self._has_begun = False
        self._message = "Working"
        self._has_ended = False
        self._stop_listening = wire.on_message(self._follow)

    async def show(self) -> None:
        with contextlib.suppress(ClientError):
            await self._client.request(
                types.WINDOW_WORK_DONE_PROGRESS_CREATE, {"token": self._token}
            )
            self._has_begun = True
            self._send("begin", title="Chimera", cancellable=True)
            if self._has_ended:
                self._send("end")

    def _follow(self, message: WireMessage) -> None:
        kind = "report"
        if isinstance(message, StepBegin):
            self._message = "Thinking"
        elif isinstance(message, ToolBegin):
            self._message = inert(message.title)
        elif isinstance(message, ApprovalRequest | UserQuestion):
            self._message = "Waiting for your answer"
        elif isinstance(message, TurnEnd) and message.turn_id == self._turn_id:
            kind, self._message = "end", message.status.capitalize()
            self._has_ended = True
            self._stop_listening()
        else:
            return
        if self._has_begun:
            self._send(kind)

    def _send(self, kind: str, **fields: Any) -> None:
        value = {"kind": kind, "message": self._message, **fields}
        self._client.notify(types.PROGRESS, {"token": self._token, "value": value})
