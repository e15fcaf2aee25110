"""The background commands of every session, for the user to see and stop."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from chimera_lsp._values.errors import ArgumentError
from chimera_lsp.sandbox._background import Background

if TYPE_CHECKING:
    from chimera_lsp.host._host import Host


@dataclass(frozen=True)
class ProcessSummary:
    process_id: str
    session_id: str
    command: str
    running: bool
    exit_code: int | None


def list_processes(host: "Host") -> list[ProcessSummary]:
    return [
        ProcessSummary(each.id, session.id, each.command, each.is_running, each.exit_code)
        for session in host.sessions.values()
        for each in session.shell.background.values()
    ]


def find_process(host: "Host", process_id: str) -> Background:
    for session in host.sessions.values():
        if found := session.shell.background.get(process_id):
            return found
    raise ArgumentError(f"'processId': there is no background command '{process_id}'.")
