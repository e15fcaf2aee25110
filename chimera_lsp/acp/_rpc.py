"""JSON-RPC, one message a line."""

import asyncio
import itertools
import json
import logging
from collections.abc import Awaitable, Callable
from typing import IO, Any

from pydantic import BaseModel, ValidationError

from chimera_lsp._system.secrets import redact
from chimera_lsp._values.errors import ArgumentError, ChimeraError, describe
from chimera_lsp._values.limits import MESSAGE_BYTES, MIB
from chimera_lsp._values.validation import explain

Json = dict[str, Any]

WRITE_FILE = "fs/write_text_file"
NOT_FOUND = -32002
_PARSE_ERROR, _BAD_REQUEST, _NO_METHOD, _BAD_PARAMS, _FAILED = (
    -32700,
    -32600,
    -32601,
    -32602,
    -32603,
)

_log = logging.getLogger(__name__)


class RpcError(ChimeraError):
    def __init__(self, code: object, message: object) -> None:
        super().__init__(message)
        self.code = code


def read_line(stream: IO[bytes]) -> bytes | None:
    line = stream.readline(MESSAGE_BYTES + 1)
    if len(line) <= MESSAGE_BYTES:
        return line or None
    while line and not line.endswith(b"\n"):
        line = stream.readline(MIB)
    raise ChimeraError(f"A message may be at most {MESSAGE_BYTES // MIB} MiB.")


class Peer:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self.methods: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Json]]]] = {}
        self._send_body = send
        self._ids = itertools.count(1)
        self._answers: dict[object, asyncio.Future[Any]] = {}
        self._handling: set[asyncio.Task[None]] = set()

    def receive(self, line: bytes) -> None:
        try:
            data = json.loads(line)
        except (ValueError, RecursionError) as error:
            if line.strip():
                self._fail(None, _PARSE_ERROR, f"A message is not valid JSON: {error}.")
            return
        if not isinstance(data, dict) or type(data.get("id")) not in (int, str, type(None)):
            self.refuse("A message must be a JSON-RPC object.")
        elif "method" not in data and ("result" in data or "error" in data):
            self._take_answer(data)
        elif data.get("jsonrpc") != "2.0" or not isinstance(data.get("method"), str):
            self._fail(data.get("id"), _BAD_REQUEST, 'A message needs "jsonrpc" and "method".')
        else:
            self._handling.add(task := asyncio.create_task(self._handle(data)))
            task.add_done_callback(self._handling.discard)

    def refuse(self, problem: str) -> None:
        self._fail(None, _BAD_REQUEST, problem)

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Json:
        """Cancelling this withdraws the request."""
        request_id = next(self._ids)
        answer = self._answers[request_id] = asyncio.get_running_loop().create_future()
        self._send({"id": request_id, "method": method, "params": params})
        try:
            return result if isinstance(result := await answer, dict) else {}
        finally:
            if self._answers.pop(request_id, None):
                self.notify("$/cancel_request", {"requestId": request_id})

    async def _handle(self, data: Json) -> None:
        request_id = data.get("id")
        try:
            if data["method"] not in self.methods:
                raise RpcError(_NO_METHOD, f"There is no method {data['method']}.")
            model, handler = self.methods[data["method"]]
            try:
                params = model.model_validate(data.get("params") or {})
            except ValidationError as error:
                raise ArgumentError(explain(error, model)) from None
            result = await handler(params)
        except Exception as error:
            if not isinstance(error, ChimeraError):
                _log.exception("%s failed", data["method"])
            code = _BAD_PARAMS if isinstance(error, ArgumentError) else _FAILED
            if request_id is not None:
                self._fail(
                    request_id, error.code if isinstance(error, RpcError) else code, describe(error)
                )
        else:
            if request_id is not None:
                self._send({"id": request_id, "result": result})

    def _take_answer(self, data: Json) -> None:
        if (answer := self._answers.pop(data.get("id"), None)) is None or answer.done():
            return
        if (error := data.get("error")) is None:
            answer.set_result(data.get("result"))
        else:
            error = error if isinstance(error, dict) else {"message": error}
            answer.set_exception(RpcError(error.get("code"), error.get("message")))

    def _fail(self, request_id: object, code: object, message: str) -> None:
        self._send({"id": request_id, "error": {"code": code, "message": message}})

    def _send(self, message: Json) -> None:
        body = json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False, default=str)
        # A write must arrive exactly, even in the file where the user keeps a key.
        body = body if message.get("method") == WRITE_FILE else redact(body)
        # Some clients end a line at these too.
        body = body.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
        self._send_body(body.encode(errors="replace"))
