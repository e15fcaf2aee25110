"""One conversation's memory. Every change to it is a record, so replaying them restores it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from chimera_lsp._changes import displayable
from chimera_lsp._messages import Message, Response, ToolCall
from chimera_lsp._secrets import redact
from chimera_lsp.sessions._log import Record
from chimera_lsp.tools._context import Worktree, fingerprint

# Code averages nearer 4; erring low compacts a little early, not too late.
CHARS_PER_TOKEN = 3.5
_CHARS_PER_MESSAGE = 40
_SMALLEST_WINDOW = 4096

_INTERRUPTED = (
    "The session was interrupted before this call's result was stored. It may or may not have "
    "taken effect, so check before you repeat it."
)


def size_in_chars(message: Message) -> int:
    arguments = sum(len(json.dumps(c.arguments, default=str)) for c in message.tool_calls)
    return len(message.content) + arguments + _CHARS_PER_MESSAGE * (1 + len(message.tool_calls))


class Conversation:
    def __init__(self, session_id: str, store: Callable[[Record], None] | None = None) -> None:
        self.session_id = session_id
        self.messages: list[Message] = []
        """What the model sees: since the last compaction, its summary and what followed."""
        self.requests: list[str] = []
        self.nested_rules: dict[str, str] = {}
        self.todos: list[dict[str, str]] = []
        self.worktree: Worktree | None = None
        self.planning = False
        self.cost = 0.0
        self.price_known = True
        self.has_started = False
        """Whether this process has announced the session's start."""
        self.root_rules: dict[Path, str] = {}
        self.overflowed_at: int | None = None
        """The size of a request that the model refused, which bounds its real window."""
        self._store = store
        self._seen: dict[str, int] = {}
        self._open_calls: dict[str, ToolCall] = {}
        self._counted_tokens = 0
        self._uncounted_chars = 0

    @property
    def context_tokens(self) -> int:
        """The model's last count, and an estimate for what was added since."""
        return self._counted_tokens + int(self._uncounted_chars / CHARS_PER_TOKEN)

    def note_overflow(self) -> None:
        self.overflowed_at = max(self.context_tokens, _SMALLEST_WINDOW)

    def replay(self, records: Iterable[Record]) -> None:
        for record in records:
            self._apply(record)

    def add_prompt(self, content: str, typed: str) -> None:
        self._add({"type": "user", "content": _fit(content), "typed": _fit(typed)})

    def add_note(self, content: str) -> None:
        """Tell the model something that the user did not type."""
        self._add({"type": "note", "content": _fit(content)})

    def add_reply(self, reply: Response) -> None:
        self._add(
            {
                "type": "assistant",
                "content": _fit(reply.content),
                "calls": [_call_record(call) for call in reply.tool_calls],
                "provider_state": reply.provider_state,
                "tokens": reply.usage.get("input_tokens", 0)
                and reply.usage["input_tokens"] + reply.usage.get("output_tokens", 0),
            }
        )

    def add_result(self, call: ToolCall, content: str, *, is_error: bool) -> None:
        record = {"type": "tool", "id": call.id, "name": call.name, "is_error": is_error}
        self._add({**record, "content": _fit(content)})

    def close_open_calls(self) -> None:
        """Give a result to each call that a crash left without one."""
        for call in list(self._open_calls.values()):
            self.add_result(call, _INTERRUPTED, is_error=True)

    def compact(self, summary: str, keep: int) -> None:
        """Replace all but the last `keep` messages."""
        self._add({"type": "compaction", "content": _fit(summary), "keep": keep})

    def add_cost(self, cost: float | None) -> None:
        if cost or (cost is None and self.price_known):
            self._add({"type": "cost", "dollars": cost})

    def add_nested_rules(self, path: Path, text: str) -> None:
        self._add({"type": "rules", "path": str(path), "content": _fit(text)})

    def set_planning(self, planning: bool) -> None:
        self._add({"type": "planning", "planning": planning})

    def set_todos(self, todos: list[dict[str, str]]) -> None:
        self._add({"type": "todos", "items": todos})

    def set_worktree(self, worktree: Worktree | None) -> None:
        self._add({"type": "worktree", "worktree": worktree and asdict(worktree)})

    def mark_seen(self, path: Path, text: str) -> None:
        if self._seen.get(str(path)) != (mark := fingerprint(text)):
            self._add({"type": "seen", "path": str(path), "fingerprint": mark})

    def changed_since_seen(self, path: Path, text: str) -> bool:
        return self._seen.get(str(path)) not in (None, fingerprint(text))

    def _add(self, record: Record) -> None:
        if self._store:
            self._store(record)
        self._apply(record)

    def _apply(self, record: Record) -> None:
        match record["type"]:
            case "user":
                self.requests.append(record["typed"])
                self._append(Message("user", record["content"]))
            case "note":
                self._append(Message("user", record["content"]))
            case "assistant":
                calls = tuple(ToolCall(**call) for call in record["calls"])
                state = record["provider_state"]
                self._append(Message("assistant", record["content"], calls, provider_state=state))
                self._open_calls = {call.id: call for call in calls}
                if record["tokens"]:
                    self._counted_tokens, self._uncounted_chars = record["tokens"], 0
            case "tool":
                call = self._open_calls.pop(record["id"])
                content, is_error = record["content"], record["is_error"]
                self._append(Message("tool", content, (), call.id, call.name, is_error))
            case "compaction":
                kept = self.messages[len(self.messages) - record["keep"] :]
                self.messages, self._counted_tokens, self._uncounted_chars = [], 0, 0
                for message in (Message("user", record["content"]), *kept):
                    # A thinking signature is bound to all that came before it.
                    self._append(replace(message, provider_state=None))
            case "cost":
                self.cost += record["dollars"] or 0.0
                self.price_known &= record["dollars"] is not None
            case "rules":
                self.nested_rules[record["path"]] = record["content"]
            case "planning":
                self.planning = record["planning"]
            case "todos":
                self.todos = record["items"]
            case "worktree":
                self.worktree = record["worktree"] and Worktree(**record["worktree"])
            case "seen":
                self._seen[record["path"]] = record["fingerprint"]
            case unknown:
                raise ValueError(f"unknown record type {unknown!r}")

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self._uncounted_chars += size_in_chars(message)


def _fit(text: str) -> str:
    """Text that is safe to store and to send."""
    return displayable(redact(text))


def _call_record(call: ToolCall) -> dict[str, Any]:
    arguments = json.loads(_fit(json.dumps(call.arguments, ensure_ascii=False, default=str)))
    return {"id": call.id, "name": call.name, "arguments": arguments, "error": call.error}
