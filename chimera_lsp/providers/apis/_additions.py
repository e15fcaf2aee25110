"""Puts the user's headers and fields into a request."""

import re
from collections.abc import Mapping
from typing import Any

from chimera_lsp._system import secrets
from chimera_lsp._values.errors import ChimeraError, ProviderError
from chimera_lsp.auth._keys import is_sendable

_OURS = ("model", "messages", "input", "system", "instructions", "tools", "stream")
_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie")


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    checked = {}
    for name, template in headers.items():
        try:
            value = secrets.expand_variables(template).strip()
        except ChimeraError as error:
            raise ProviderError(f"The header {name!r} cannot be sent: {error}.") from None
        if not is_sendable(value):
            raise ProviderError(f"A variable in the header {name!r} is not one line of ASCII.")
        if _CREDENTIAL.search(name.lower()):
            secrets.register(value.rpartition(" ")[2])
        checked[name.lower()] = value
    return checked


def check_extra_body(fields: Mapping[str, Any]) -> None:
    if ours := next((name for name in _OURS if name in fields), None):
        raise ProviderError(f"extra_body cannot set '{ours}', which the agent writes. Remove it.")


def nested(by_path: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`."""
    fields: dict[str, Any] = {}
    for path, value in by_path.items():
        for name in reversed(path.split(".")):
            value = {name: value}
        fields = merged(fields, value)
    return fields


def merged(fields: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(fields)
    for name, value in over.items():
        old = result.get(name)
        # A table that names another type is another thing, and shares no field with the old one.
        is_same_kind = (
            isinstance(old, dict)
            and isinstance(value, dict)
            and value.get("type", old.get("type")) == old.get("type")
        )
        result[name] = merged(result[name], value) if is_same_kind else value
    return result
