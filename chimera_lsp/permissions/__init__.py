"""Decides which tool calls run, which ask first and which are refused."""

from chimera_lsp.permissions._permissions import Permissions

__all__ = ["Permissions"]
