"""The stored records, as docs/sessions.md describes them. Every released format must open for ever.

A field that older readers can ignore needs no new format. Anything else does, a new type too.
"""

from types import NoneType, UnionType
from typing import Any

FORMAT = 2

Record = dict[str, Any]
Shapes = dict[str, dict[str, Any]]
"""The fields of each type of record. A field's shape is a type, an object's fields, or [item]."""

_CALL = {"id": str, "name": str, "arguments": dict, "error": str | None}

TRANSCRIPT: Shapes = {
    "user": {
        "content": str,
        "typed": str,
        "expansion": str | None,
        "planning": bool,
        "turn": str | None,
        "images": list | None,
        "attached": list | None,
    },
    "queued": {"text": str},
    "note": {"content": str},
    "assistant": {
        "content": str,
        "calls": [_CALL],
        "provider_state": dict | None,
        "tokens": int,
        "dropped": int | None,
    },
    "tool": {
        "id": str,
        "name": str,
        "content": str,
        "is_error": bool,
        "status": str | None,
        "images": list | None,
    },
    "refused": {},
    "compaction": {"content": str, "keep": int},
    "cost": {"dollars": int | float | NoneType},
    "rules": {"path": str, "content": str},
    "seen": {"path": str, "fingerprint": int, "lines": list | None},
    "todos": {"items": [{"text": str, "status": str}]},
    "worktree_entered": {"folder": str, "workdir": str, "branch": str, "base_commit": str},
    "worktree_left": {},
}

_FILE: dict[str, Any] = {"turn": str, "path": str}
_WRITE = _FILE | {
    "id": str | None,
    "before": str | None,
    "after": str | None,
    "mode": int | None,
    "new_mode": int | None,
    "new_folders": int | None,
    "during_command": bool | None,
}

CHANGES: Shapes = {
    "change": _WRITE | {"moved_from": str | None},
    "undo": _WRITE | {"number": int, "hunks": [int]},
    "redo": _WRITE | {"number": int},
    "landed": _FILE | {"id": str},
    "retracted": _FILE | {"id": str | None},
    "conflict": _FILE | {"number": int | None},
    "absent": _FILE,
    "undone": _FILE,
    "head": _FILE | {"branch": str | None, "commit": str | None},
    "command": {"turn": str, "running": bool},
    "gap": {"turn": str, "text": str},
    "told": {"turn": str},
}


def check_shape(record: Record, shapes: Shapes) -> None:
    """Raises ValueError with the end of a sentence about the record."""
    kind = record.get("type")
    if not isinstance(kind, str) or kind not in shapes:
        raise ValueError("has no known type")
    for name, shape in shapes[kind].items():
        if not _fits(record.get(name), shape):
            raise ValueError(f"has no valid '{name}'")


def _fits(value: object, shape: type | UnionType | dict[str, Any] | list[Any]) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_fits(value.get(k), s) for k, s in shape.items())
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return isinstance(value, shape)
