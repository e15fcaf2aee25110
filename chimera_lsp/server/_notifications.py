"""How a Wire message is spelt as an LSP notification."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from chimera_lsp._changes import FileChange, displayable, plain
from chimera_lsp.wire.types import ApprovalRequest, WireMessage


@cache
def camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name[0].lower() + name[1:])


def method_of(message_type: type[WireMessage]) -> str:
    return f"chimera/{camel(message_type.__name__)}"


def params_of(message: WireMessage, session_id: str | None) -> dict[str, Any]:
    return {"sessionId": session_id, **{camel(key): value for key, value in vars(message).items()}}


def approval_params(
    request: ApprovalRequest,
    session_id: str | None,
    locate: Callable[[FileChange], tuple[str, str]],
) -> dict[str, Any]:
    """`locate` gives a change's URI, and its path for display."""
    changes = [_change(change, *locate(change)) for change in request.changes]
    return params_of(request, session_id) | {"changes": changes}


def _change(change: FileChange, uri: str, label: str) -> dict[str, Any]:
    return {
        "uri": uri,
        "path": label,
        "kind": change.kind,
        "diff": change.diff(label),
        "before": change.before and displayable(plain(change.before)),
        "after": change.after and displayable(plain(change.after)),
        "hunks": [
            {
                "index": index,
                "oldStart": hunk.old_start,
                "oldLines": hunk.old_end - hunk.old_start,
                "newStart": hunk.new_start,
                "newLines": hunk.new_end - hunk.new_start,
            }
            for index, hunk in enumerate(change.hunks)
        ],
    }
