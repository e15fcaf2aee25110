"""Finds the line of a key in TOML text, which no parser at hand reports."""

import tomllib
from typing import Any

Key = tuple[str | int, ...]


def line_of(text: str, key: Key) -> int | None:
    """The line, from 1, that sets the key or else its nearest table."""
    lines = text.split("\n")
    for depth in range(len(key), 0, -1):
        # The first prefix of the file that holds the key ends with the statement that sets it.
        start = 0
        for end in range(1, len(lines) + 1):
            try:
                values = tomllib.loads("\n".join(lines[:end]) + "\n")
            except tomllib.TOMLDecodeError:
                continue
            if (value := _lookup(values, key[:depth])) is not None:
                word = str(value if isinstance(key[depth - 1], int) else key[depth - 1])
                return next((i for i in range(start, end) if word in lines[i]), start) + 1
            start = end
    return None


def _lookup(values: Any, key: Key) -> object:
    try:
        for part in key:
            values = values[part]
    except (LookupError, TypeError):
        return None
    return values
