"""Builds the code actions that run one of the server's commands."""

from typing import Any

from lsprotocol import types

from chimera_lsp.server.rpc._client import inert

Action = dict[str, Any]

HINT = "chimera/hint"
"""The `data` of a diagnostic that points to a code action, and to no fault in the code."""
_EXCERPT_CHARS = 60


def action(title: str, command: str, kind: str = "", /, **argument: Any) -> Action:
    title = inert(title)
    call = {"title": title, "command": f"chimera.{command}", "arguments": [argument]}
    return {"title": title, "kind": kind, "command": call}


def excerpt(text: str) -> str:
    """Short enough for a menu. Line breaks stay visible, so two commands cannot pass for one."""
    line = text.strip()[: _EXCERPT_CHARS + 1].replace("\n", " ⏎ ")
    return line if len(line) <= _EXCERPT_CHARS else line[: _EXCERPT_CHARS - 1] + "…"


def lines_of(span: types.Range) -> range:
    """A selection that ends at the start of a line leaves that line out."""
    start, end = sorted((span.start, span.end))
    return range(start.line, max(start.line + 1, end.line + (end.character > 0)))
