"""A strict stand-in for each vendor on loopback, which gives scripted replies in its form."""

import itertools
import json
import uuid
from dataclasses import dataclass, field, replace

from tests.providers.support import chat, messages, ndjson, sse
from tests.providers.vendors import refusals as rules
from tests.support.scripted_model import Reply, ScriptedModel


@dataclass(frozen=True)
class Vendor:
    api: str
    rules: tuple
    overflow: str | None
    """None for an empty reply with status 200."""
    reasoning: str = "reasoning_content"
    call_id: str = "call_{:024}"
    model: str = "m"
    busy: dict = field(default_factory=lambda: {"message": "Rate limit reached. Try again in 1ms."})


CHAT = (rules.chat_order, rules.openai_schemas)
CLAUDE = (rules.sdk_types, rules.claude)
RESPONSES = (rules.sdk_types, rules.responses, rules.openai_schemas)
_LONGEST = "This model's maximum context length is 131072 tokens. However, you requested more."
_GEMINI = Vendor(
    "chat",
    (*CHAT, rules.gemini),
    "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
    "signature",
    "function-call-{}",
    "google/gemini-3",
    {"message": "You exceeded your current quota.", "details": [{"retryDelay": "0.001s"}]},
)
_OPENAI = Vendor("responses", RESPONSES, "Your input exceeds the context window of this model.")
VENDORS = {
    "anthropic": Vendor("messages", CLAUDE, "prompt is too long: 213462 tokens > 200000 maximum"),
    "bedrock": Vendor("messages", CLAUDE, "Input is too long for requested model."),
    "openai": _OPENAI,
    "azure": _OPENAI,
    "ollama": Vendor("ollama", (rules.ollama,), "the input length exceeds the context length"),
    "openai-compatible": Vendor("chat", (*CHAT, rules.sdk_types), _LONGEST, "none"),
    "openrouter": Vendor(
        "chat", (*CHAT, rules.openrouter), _LONGEST, "details", model="anthropic/claude-sonnet-5.5"
    ),
    "gemini": _GEMINI,
    "vertex": _GEMINI,
    "deepseek": Vendor("chat", (*CHAT, rules.deepseek), _LONGEST),
    "moonshot": Vendor(
        "chat",
        (*CHAT, rules.kimi),
        "Your request exceeded model token limit: 262144 (requested: 291351)",
        call_id="functions.tool:{}",
    ),
    "mistral": Vendor(
        "chat",
        (*CHAT, rules.mistral),
        "Prompt contains 140000 tokens, too large for model with 131072 maximum context length",
        "chunks",
        "A{:08}",
    ),
    "groq": Vendor(
        "chat",
        (*CHAT, rules.groq),
        "Please reduce the length of the messages or completion.",
        "reasoning",
    ),
    "xai": Vendor("chat", (*CHAT, rules.xai), "This model's maximum prompt length is 131072"),
    "lmstudio": Vendor("chat", CHAT, None, "tags"),
    "llama.cpp": Vendor(
        "chat", (*CHAT, rules.alternating), "the request exceeds the available context size"
    ),
    "vllm": Vendor("chat", CHAT, _LONGEST, "reasoning"),
}
_PATHS = {"messages": "/v1/messages", "responses": "/v1/responses", "ollama": "/api/chat"}
_numbers = itertools.count(1)


def error(words, status=400):
    return Reply(status=status, body={"error": {"message": words}})


class VendorMock(ScriptedModel):
    """A request with no tools is taken for a compaction's, and is answered outside the script."""

    def __init__(self, name, provider=None):
        super().__init__()
        self.name, self.provider, self.vendor = name, provider or name, VENDORS[name]
        self.issued, self.summaries = set(), 0
        thinking = {"types": {"adaptive": {"supported": True}}}
        self.fixed["/v1/models/m"] = Reply(body={"capabilities": {"thinking": thinking}})
        self.fixed["/api/show"] = Reply(body={"capabilities": ["tools", "vision"]})

    @property
    def settings(self):
        return {"provider": self.provider, "model": self.vendor.model, "base_url": self.url}

    @property
    def overflow(self):
        return error(self.vendor.overflow) if self.vendor.overflow else Reply(body=chat())

    @property
    def busy(self):
        return Reply(status=429, body={"error": self.vendor.busy})

    def _answer(self, path, headers, raw):
        body = json.loads(raw)
        if path != _PATHS.get(self.vendor.api, "/v1/chat/completions"):
            return error("Not found", 404)
        objections = (each for rule in self.vendor.rules for each in rule(self, body))
        if objection := next(filter(None, objections), None):
            return self._reject(objection)
        if "tools" in body:
            reply = super()._answer("", headers, raw)
        else:
            reply, self.summaries = Reply("A summary."), self.summaries + 1
        if reply.body is not None or reply.status != 200:
            return reply
        calls = [replace(c, id=self.vendor.call_id.format(next(_numbers))) for c in reply.calls]
        self.issued.add(secret := uuid.uuid4().hex)
        write = getattr(self, f"_{self.vendor.api}")
        return Reply(body=write(replace(reply, calls=calls), body, secret))

    def _messages(self, reply, body, secret):
        signed = rules.signature(body, len(body["messages"]))
        thinking = {"type": "thinking", "thinking": reply.thinking, "signature": signed}
        blocks = [[thinking]] * bool(reply.thinking) + [[{"type": "text", "text": reply.text}]]
        for call in reply.calls:
            start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            blocks.append([start, {"partial_json": json.dumps(call.arguments)}])
        return messages(*blocks, stop="tool_use" if reply.calls else "end_turn")

    def _responses(self, reply, body, secret):
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        items = [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": secret},
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
            | {"content": [text]},
            *(
                {"type": "function_call", "id": "fc_1", "call_id": call.id, "name": call.name}
                | {"arguments": json.dumps(call.arguments)}
                for call in reply.calls
            ),
        ]
        return sse(
            {"type": "response.reasoning_summary_text.delta", "delta": reply.thinking},
            {"type": "response.completed", "response": {"output": items}},
        )

    def _ollama(self, reply, body, secret):
        calls = [{"function": {"name": c.name, "arguments": c.arguments}} for c in reply.calls]
        message = {"thinking": reply.thinking, "content": reply.text, "tool_calls": calls}
        return ndjson({"message": message, "done": True})

    def _chat(self, reply, body, secret):
        calls = [
            {"index": index, "id": call.id}
            | {"function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
            for index, call in enumerate(reply.calls)
        ]
        kind, thought = self.vendor.reasoning, reply.thinking
        if kind == "signature" and calls:
            calls[0]["extra_content"] = {"google": {"thought_signature": secret}}
        detail = {"type": "reasoning.text", "text": thought, "format": "anthropic-claude-v1"}
        detail["signature"] = rules.signature(body, len(body["messages"]))
        chunk = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
        first = {
            "details": {"reasoning": thought, "reasoning_details": [detail]},
            "chunks": {"content": [chunk]},
            "tags": {"content": f"<think>{thought}</think>\n"},
        }.get(kind, {kind: thought})
        text = [{"type": "text", "text": reply.text}] if kind == "chunks" else reply.text
        return chat(first, {"content": text}, {"tool_calls": calls})
