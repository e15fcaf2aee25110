"""Messages in the form of OpenAI's chat completions API."""

import json
import re
from typing import Any

from chimera_lsp._values.messages import Image, Message, ToolSpec
from chimera_lsp.providers.apis._encoding import Encoder, digest, identifier, not_blank, to_json

_REASONING_FIELDS = ("reasoning_content", "reasoning")
# Google's stand-in for a call that another model made.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_BRIDGE = Message("assistant", "(waiting)")


class ChatEncoder(Encoder):
    def preamble(self, system: str, tools: list[ToolSpec]) -> dict[str, Any]:
        return {"tools": [{"type": "function", "function": t} for t in tools]} if tools else {}

    def items(self, message: Message, state: Any) -> list[dict[str, Any]]:
        item: dict[str, Any] = {"role": message.role, "content": message.content}
        if not message.tool_calls:
            item["content"] = not_blank(message.content)
        if message.role == "tool":
            item["tool_call_id"] = self._call_id(message.tool_call_id)
        elif message.images:
            text = {"type": "text", "text": item["content"]}
            item["content"] = [text, *map(_image_part, message.images)]
        if message.role == "assistant":
            state = state or {"message": {}, "calls": {}}
            item |= self._calls(message, state["calls"]) | self._reasoning(state["message"])
        return [item]

    def _calls(self, message: Message, extras: dict[str, Any]) -> dict[str, Any]:
        if self._form.signs_calls:
            extras = {"0": _UNSIGNED} | extras
        calls = []
        for position, call in enumerate(message.tool_calls):
            arguments = json.dumps(call.arguments, ensure_ascii=False)
            function = {"name": identifier(call.name), "arguments": arguments}
            head = {"id": self._call_id(call.id), "type": "function", "function": function}
            calls.append(head | extras.get(str(position), {}))
        return {"tool_calls": calls} if calls else {}

    def _reasoning(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not self._form.returns_reasoning:
            return {name: value for name, value in fields.items() if name not in _REASONING_FIELDS}
        pad = self._form.reasoning_pad
        return fields if pad is None else {"reasoning_content": pad} | fields

    def _call_id(self, call_id: str | None) -> str | None:
        if self._form.short_ids and not re.fullmatch(r"[A-Za-z0-9]{9}", call_id or ""):
            return digest(to_json(call_id), 9)
        return call_id

    def unbound(self, state: Any) -> Any:
        """All of it, unless it is Claude's through a gateway."""
        details = state["message"].get("reasoning_details") or ()
        is_bound = any(
            detail.get("signature") or str(detail.get("format")).startswith("anthropic")
            for detail in details
        )
        return None if is_bound else state

    def join(self, messages: list[Message], encoded: list[bytes]) -> list[bytes]:
        if not (self._form.alternates or any(message.images for message in messages)):
            return list(encoded)
        pieces: list[bytes] = []
        speaker = "system"
        for role, piece in self._with_images_of_results(messages, encoded):
            if self._form.alternates and role == "user" and speaker in ("user", "tool"):
                pieces.append(self._encode(_BRIDGE))
            pieces.append(piece)
            speaker = role
        return pieces

    def _with_images_of_results(
        self, messages: list[Message], encoded: list[bytes]
    ) -> list[tuple[str, bytes]]:
        """A result holds only text here, so its images follow the step's last result."""
        pieces: list[tuple[str, bytes]] = []
        waiting: list[Image] = []
        for position, (message, piece) in enumerate(zip(messages, encoded, strict=True), start=1):
            pieces.append((message.role, piece))
            waiting += message.images if message.role == "tool" else ()
            if waiting and not (position < len(messages) and messages[position].role == "tool"):
                shown = Message("user", "[The images in the results above.]", images=(*waiting,))
                pieces.append(("user", self._encode(shown)))
                waiting = []
        return pieces


def _image_part(image: Image) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": image.url}}
