"""Builds request bodies from pieces that are each encoded once."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from typing import Any

from chimera_lsp._values.messages import Message, ToolSpec

EMPTY = "(empty)"
"""Stands in for blank text, which hosted APIs refuse."""

_to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def to_json(value: object) -> bytes:
    # Lone surrogates, as from a file that is not UTF-8, would get the request refused.
    return _to_text(value).encode(errors="replace")


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def not_blank(text: str) -> str:
    return text if text and not text.isspace() else EMPTY


def identifier(text: str | None) -> str:
    """A call's id or name in the form that hosted APIs demand, whichever model made it."""
    if text and re.fullmatch(r"[\w-]{1,64}", text, re.ASCII):
        return text
    digest = hashlib.sha256(to_json(text)).hexdigest()[:8]
    return re.sub(r"[^\w-]", "_", (text or "")[:48], flags=re.ASCII) + f"_{digest}"


class Encoder(ABC):
    """The history comes last in a body, so each request extends the one before."""

    history_field = "messages"

    def __init__(self, model: str) -> None:
        self._model = model
        self._disowned = 0
        self._cached: tuple[object, bytes, str] = (None, b"", "")

    @abstractmethod
    def preamble(self, system: str, tools: list[ToolSpec]) -> dict[str, Any]:
        """The body's fields that hold the tools and, unless it is a message, the system prompt."""

    @abstractmethod
    def items(self, message: Message, state: Any) -> list[dict[str, Any]]:
        """A message in the API's form. `state` is what `Reply.state` gave, if it still holds."""

    def join(self, messages: list[Message], encoded: list[bytes]) -> list[bytes]:
        """The items of the history array."""
        return list(filter(None, encoded))

    def disown_state(self) -> None:
        """Stop sending the reasoning that replies so far came with."""
        self._disowned += 1

    def body(
        self, fields: dict[str, Any], messages: list[Message], tools: list[ToolSpec]
    ) -> tuple[list[bytes], str]:
        """The body, still to be joined by commas, and the origin of its reply's state."""
        system = messages[0].content if messages and messages[0].role == "system" else ""
        preamble, origin = self._preamble(system, tools)
        kind = type(self)
        encoded = [
            self._encode(message, origin)
            if (piece := message._encoded.get(origin if message.provider_state else kind)) is None
            else piece
            for message in messages
        ]
        history = self.join(messages, encoded) or [b""]
        history[0] = b"%s,%s:[%s" % (to_json(fields)[:-1], preamble, history[0])
        history[-1] += b"]}"
        return history, origin

    def _preamble(self, system: str, tools: list[ToolSpec]) -> tuple[bytes, str]:
        source, preamble, origin = self._cached
        if source != (system, tools, self._disowned):
            fields = {"model": self._model, **self.preamble(system, tools), self.history_field: 0}
            preamble = to_json(fields)[1:].removesuffix(b":0}")
            maker = to_json([type(self).__name__, system, self._disowned])
            origin = hashlib.sha256(maker + preamble).hexdigest()[:16]
            self._cached = ((system, list(tools), self._disowned), preamble, origin)
        return preamble, origin

    def _encode(self, message: Message, origin: str) -> bytes:
        # Signatures are bound to the model, system prompt and tools that they were made with.
        stored = message.provider_state or {}
        state = stored.get("state") if stored.get("origin") == origin else None
        piece = to_json(self.items(message, state))[1:-1]
        message._encoded.clear()
        message._encoded[origin if stored else type(self)] = piece
        return piece
