"""How a Wire message is spelt as an LSP notification."""

import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from chimera_lsp._values.changes import FileChange
from chimera_lsp.host._requests import OpenRequest, RequestOpened
from chimera_lsp.host._status import Status
from chimera_lsp.server.buffers._change_params import change_params
from chimera_lsp.wire.types import ApprovalRequest, WireMessage


@cache
def camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name[0].lower() + name[1:])


def method_of(message_type: type[WireMessage]) -> str:
    return f"chimera/{camel(message_type.__name__)}"


def spelt(value: Any) -> Any:
    """A dataclass's fields in camelCase, at any depth. The keys of a dict are data, and stay."""
    if isinstance(value, list):
        return [spelt(item) for item in value]
    if is_dataclass(value) and not isinstance(value, FileChange):
        return {camel(field.name): spelt(getattr(value, field.name)) for field in fields(value)}
    return value


def params_of(message: WireMessage, session_id: str | None) -> dict[str, Any]:
    return {"sessionId": session_id, **spelt(message)}


def event_of(message: WireMessage) -> dict[str, Any]:
    """A notification as an entry of a replay."""
    return {"type": camel(type(message).__name__), **spelt(message)}


def notification_of(
    message: WireMessage, session_id: str | None, uri_of: Callable[[Path], str]
) -> tuple[str, dict[str, Any]]:
    if isinstance(message, RequestOpened):
        return method_of(type(message.entry.request)), request_params(message.entry, uri_of)
    method = "chimera/statusChanged" if isinstance(message, Status) else method_of(type(message))
    return method, params_of(message, session_id)


def request_params(entry: OpenRequest, uri_of: Callable[[Path], str]) -> dict[str, Any]:
    request = entry.request
    params = params_of(request, entry.session_id)
    params |= {"position": entry.position, "heading": entry.heading}
    params["sessionTitle"] = entry.session_title
    if isinstance(request, ApprovalRequest):
        params["changes"] = [
            change_params(change, uri_of(change.path), entry.label) for change in request.changes
        ]
        params["options"] = [
            {"id": each.id, "title": each.title} | ({"detail": each.detail} if each.detail else {})
            for each in entry.options
        ]
    return params
