"""The commands of `workspace/executeCommand`. Importing a module registers its commands."""

from chimera_lsp.server._commands import _plugins, _review, _sessions, _settings, _show, _turns
from chimera_lsp.server._commands._registry import execute

__all__ = ["_plugins", "_review", "_sessions", "_settings", "_show", "_turns", "execute"]
