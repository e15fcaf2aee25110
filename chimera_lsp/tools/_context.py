"""What a tool may use while it prepares and runs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from chimera_lsp.env._environment import Environment
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.wire.types import WireMessage


@dataclass(frozen=True, slots=True)
class Worktree:
    path: Path
    branch: str
    base_commit: str


@dataclass
class Workbench:
    """What tools keep from call to call within one conversation."""

    seen: dict[Path, int] = field(default_factory=dict)
    """A hash of each file's text as the model last saw it."""
    todos: list[dict[str, str]] = field(default_factory=list)
    worktree: Worktree | None = None


class Announce(Protocol):
    async def __call__(self, event: HookEvent, **fields: Any) -> object: ...


@dataclass(frozen=True)
class ToolContext:
    env: Environment
    workbench: Workbench
    output_chars: int
    """How long a result may be, given the model's window."""
    hides: Callable[[Path], bool]
    """Whether the rules keep a file out of searches and listings."""
    show_output: Callable[[str], None]
    send: Callable[[WireMessage], None]
    announce: Announce
    ask: Callable[[str, list[str] | None], Awaitable[str]]
    delegate: Callable[[str], Awaitable[str]]
