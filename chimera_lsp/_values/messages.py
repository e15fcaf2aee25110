"""The values that a conversation is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]
StopReason = Literal["end", "length", "pause", "refusal"]

ToolSpec = dict[str, Any]
"""A tool as a model sees it: `name`, `description` and `parameters`, a JSON Schema."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]
    error: str | None = None
    """Why the call must not run, such as arguments that the token limit cut off."""


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool = False
    provider_state: dict[str, Any] | None = None
    """JSON that the provider needs back unchanged, such as reasoning and its signature."""
    _encoded: dict[object, bytes] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    """A provider's encoding of this message, so that a long history is encoded once."""


@dataclass(frozen=True, slots=True)
class Response:
    content: str = ""
    tool_calls: Sequence[ToolCall] = ()
    usage: dict[str, int] = field(default_factory=dict)
    """`input_tokens` (cached ones included) and `output_tokens`; where known, also
    `cache_read_tokens` and `cache_write_tokens`."""
    stop_reason: StopReason = "end"
    provider_state: dict[str, Any] | None = None
