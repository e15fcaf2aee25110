"""The files and the shell that an agent works with."""

from chimera_lsp.env._backend import CommandResult
from chimera_lsp.env._environment import Environment, LocalEnvironment

__all__ = ["CommandResult", "Environment", "LocalEnvironment"]
