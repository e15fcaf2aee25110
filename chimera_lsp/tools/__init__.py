"""The agent's tools, and the way to write more."""

from chimera_lsp.tools._tool import tool

__all__ = ["tool"]
