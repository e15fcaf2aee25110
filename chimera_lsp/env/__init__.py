"""The files and the shell that an agent works with."""

from chimera_lsp.env._environment import CommandResult, Environment
from chimera_lsp.env._local import LocalEnvironment

__all__ = ["CommandResult", "Environment", "LocalEnvironment"]
