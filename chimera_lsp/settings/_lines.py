"""Finds the line of a key in valid TOML text, which no parser at hand reports."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from typing import Any

Key = tuple[str | int, ...]

# Strings and comments are matched only so that the brackets and line ends in them are passed over.
_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|' r"'''.*?'{3,5}|" r'"(?:\\.|[^"\\])*"|' r"'[^']*'|#[^\n]*|[][{}\n]",
    re.DOTALL,
)


class Lines:
    def __init__(self, text: str) -> None:
        self._settings: list[tuple[Key, dict[str, Any], int, str]] = []
        """Each statement's table, values, first line and text."""
        table: Key = ()
        lengths: Counter[Key] = Counter()
        line = 1
        for statement in _statements(text + "\n"):
            values = tomllib.loads(statement)
            if statement.lstrip().startswith("["):
                table = _opened_table(values, lengths)
                self._settings.append((table, {}, line, statement))
            elif values:
                self._settings.append((table, values, line, statement))
            line += statement.count("\n")

    def of(self, key: Key) -> int | None:
        """The line, from 1, that sets the key or else its nearest table."""
        for depth in range(len(key), 0, -1):
            for table, values, line, statement in self._settings:
                if table[:depth] != key[: min(depth, len(table))]:
                    continue
                if (value := _lookup(values, key[len(table) : depth])) is not None:
                    word = str(value if isinstance(key[depth - 1], int) else key[depth - 1])
                    return line + statement.count("\n", 0, max(statement.find(word), 0))
        return None


def _statements(text: str) -> Iterator[str]:
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "\n" and not depth:
            yield text[start : token.end()]
            start = token.end()


def _opened_table(header: Any, lengths: Counter[Key]) -> Key:
    """`lengths` counts the tables in each array so far."""
    table: Key = ()
    while isinstance(header, dict) and header:
        ((name, header),) = header.items()
        table += (name,)
        lengths[table] += isinstance(header, list)
        table += (lengths[table] - 1,) if lengths[table] else ()
    return table


def _lookup(values: Any, key: Key) -> object:
    try:
        for part in key:
            values = values[part]
    except (LookupError, TypeError):
        return None
    return values
