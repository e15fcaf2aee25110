"""What decides how far a command may reach."""

from dataclasses import dataclass
from pathlib import Path

from chimera_lsp.permissions._policy import Policy
from chimera_lsp.settings._schema import Settings


@dataclass(frozen=True)
class Bounds:
    settings: Settings
    policy: Policy | None
    workspace: tuple[Path, ...]
