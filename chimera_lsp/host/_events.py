"""What the host asks a front to show, beyond what the agent sends."""

from dataclasses import dataclass

from chimera_lsp.wire.types import WireMessage


@dataclass
class SessionSwitched(WireMessage):
    """A command has made another session the current one."""

    to: str
    prompt: str | None = None
    """Text for the user to edit and send."""


@dataclass
class ShowChanges(WireMessage):
    turn_id: str | None
    all: bool = False
