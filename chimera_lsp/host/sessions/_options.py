"""The answers that an approval offers."""

from typing import TYPE_CHECKING

from chimera_lsp.host._requests import Option
from chimera_lsp.wire.types import ApprovalRequest

if TYPE_CHECKING:
    from chimera_lsp.host.sessions._session import Session

_EDITS_ARE_FREE = (
    "Edits in the workspace no longer ask in this session, unless a rule says so. "
    "You can review and undo each turn."
)


def options_for(request: ApprovalRequest, session: "Session") -> list[Option]:
    options = [Option("deny", "Deny", approved=False), Option("allow", "Allow")]
    if request.rules:
        detail = f"Remembers {', '.join(request.rules)} for this project."
        options.append(Option("always", "Always allow", remember=True, detail=detail))
    if request.changes and session.settings.mode == "ask":
        options.append(
            Option(
                "allow-edits",
                "Allow edits for this session",
                detail=_EDITS_ARE_FREE,
                effect=lambda: session.configure({"mode": "accept-edits"}),
            )
        )
    return options
