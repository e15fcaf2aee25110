"""The answers that an approval offers."""

from typing import TYPE_CHECKING

from chimera_lsp.host._requests import Option
from chimera_lsp.host._sandbox import can_offer, turn_on
from chimera_lsp.wire.types import ApprovalRequest

if TYPE_CHECKING:
    from chimera_lsp.host.sessions._session import Session

_EDITS_ARE_FREE = (
    "Edits in the workspace no longer ask in this session, unless a rule says so. "
    "You can review and undo each turn."
)
_SANDBOX_IS_ON = (
    "Sets sandbox = true in your settings. This command and later ones then run with no network "
    "and can change only the workspace, so most of them no longer ask."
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
    if request.command and can_offer(session.settings, [session.project.root]):
        title = "Allow, and turn the sandbox on"
        options.append(Option("sandbox", title, detail=_SANDBOX_IS_ON, effect=turn_on))
    return options
