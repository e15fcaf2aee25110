"""Extend the agent with tools, commands, hooks and providers, and reload them while it runs."""

from chimera_lsp.plugins._context import CommandContext
from chimera_lsp.plugins._errors import PluginError
from chimera_lsp.plugins._manager import PluginManager
from chimera_lsp.plugins._plugin import BasePlugin
from chimera_lsp.plugins._registry import PluginRegistry

__all__ = ["BasePlugin", "CommandContext", "PluginError", "PluginManager", "PluginRegistry"]
