"""Who keeps a name that both a built-in tool and a user's tool have."""

from collections.abc import Iterable

from chimera_lsp.tools._tool import Tool

# Users could give their tools these names before the built-in ones existed.
_YIELDING = frozenset({"fetch", "move_file", "process", "rename_symbol"})


def reserved_names(built_in: Iterable[Tool]) -> list[str]:
    return [tool.name for tool in built_in if tool.name not in _YIELDING]


def by_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    """A later tool replaces an earlier one, unless it is a built-in that yields its name."""
    named: dict[str, Tool] = {}
    for tool in tools:
        is_a_users = tool.name in named and not named[tool.name].built_in
        if not (is_a_users and tool.built_in and tool.name in _YIELDING):
            named[tool.name] = tool
    return named
