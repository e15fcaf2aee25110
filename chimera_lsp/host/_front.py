"""All that the host needs of the program that the user sits at."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from chimera_lsp.env._backend import Backend
from chimera_lsp.settings._layers import Problem
from chimera_lsp.tools._tool import Tool
from chimera_lsp.wire.types import WireMessage

if TYPE_CHECKING:
    from chimera_lsp.host._requests import OpenRequest, Requests
    from chimera_lsp.host._settings import FrontSettings
    from chimera_lsp.host._tasks import Tasks


class Front(Protocol):
    @property
    def folders(self) -> Sequence[Path]:
        """The workspace's folders, as real paths. Tell `Host.projects` of a change."""

    @property
    def takes_batches(self) -> bool:
        """Whether one approval may hold changes to several files."""

    @property
    def takes_resets(self) -> bool:
        """Whether it drops a broken reply when told. Otherwise a retry goes on from that text."""

    def backend(self, workdir: Path) -> Backend:
        """Files as the user sees them, and a shell."""

    def tools(self) -> Sequence[Tool]:
        """Those that only this front can serve."""

    def send(self, message: WireMessage, session_id: str | None) -> None:
        """Show a Wire message, or one of the host's own events. It must not block."""

    async def present(self, request: "OpenRequest") -> None:
        """Put a request before the user, and give the answer to `Host.requests`.

        This is cancelled when the request closes.
        """

    def show_problems(self, source: object, problems: Sequence[Problem]) -> None:
        """Mark mistakes at their lines, in place of all that this source marked before."""


@dataclass(frozen=True)
class Services:
    """What every project and session of one host shares."""

    front: Front
    tasks: "Tasks"
    requests: "Requests"
    settings: "FrontSettings"
