"""Where Claude Code keeps its files, and what to tell a user who has some."""

import os
from pathlib import Path

from chimera_lsp.host.claude._settings import claude_layers
from chimera_lsp.permissions._path_pattern import escape
from chimera_lsp.settings._layers import Layer, read_settings_file

SETTINGS_FILES = (".mcp.json", ".claude/settings.json", ".claude/settings.local.json")
"""A project's. Later ones win."""
COMMANDS_FOLDER = ".claude/commands"
HOOKS_FOLDER = ".claude/hooks"


def user_folder() -> Path:
    return Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")).absolute()


def user_settings_file() -> Path:
    return user_folder() / "settings.json"


def claude_user_layer() -> Layer:
    def parse(path: Path, content: bytes) -> Layer:
        return claude_layers({path: content}, escape(str(path.parent)))[0]

    return read_settings_file(user_settings_file(), parse)


def mention(root: Path) -> str | None:
    """For a user who has not set `claude_code`."""
    found = [name for name in (*SETTINGS_FILES, COMMANDS_FOLDER) if os.path.exists(root / name)]
    if not found:
        return None
    return (
        f"{root.name} has Claude Code's {', '.join(found)}. Set claude_code = true to use their "
        "rules, hooks, commands and MCP servers. Without it, their deny rules do not hold here."
    )
