"""Undoes a common slip: a list or an object that a model has given as a string of JSON."""

import json
from contextlib import suppress
from typing import Any

Schema = dict[str, Any]

_DEEPEST = 8


def decoded(value: Any, schema: object, root: Schema, depth: int = 0) -> Any:
    """The value, parsed wherever the schema wants an array or object and would take no string."""
    if not isinstance(value, str | list | dict) or depth > _DEEPEST:
        return value
    if isinstance(value, str) and not value.lstrip().startswith(("[", "{")):
        return value
    options = _options(schema, root, 0)
    kinds = [kind for option in options for kind in _as_list(option.get("type", "string"))]
    if isinstance(value, str) and "string" not in kinds:
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            value = (
                parsed if ("array" if isinstance(parsed, list) else "object") in kinds else value
            )
    if isinstance(value, list):
        items = {"anyOf": [option["items"] for option in options if "items" in option]}
        return [decoded(item, items, root, depth + 1) for item in value]
    if isinstance(value, dict):
        tables = [table for each in options if isinstance(table := each.get("properties"), dict)]
        return {
            name: decoded(item, {"anyOf": [t[name] for t in tables if name in t]}, root, depth + 1)
            for name, item in value.items()
        }
    return value


def _options(schema: object, root: Schema, depth: int) -> list[Schema]:
    """The plain schemas that this one allows. An empty one stands for what cannot be told."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return [{}]
    if isinstance(reference := schema.get("$ref"), str):
        target: object = root
        for part in reference.split("/")[1:]:
            target = target.get(part) if isinstance(target, dict) else None
        return _options(target, root, depth + 1)
    choices = [
        each for key in ("anyOf", "oneOf", "allOf") for each in _as_list(schema.get(key, []))
    ]
    if "type" in schema or not choices:
        return [schema]
    return [option for choice in choices for option in _options(choice, root, depth + 1)]


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
