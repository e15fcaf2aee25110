"""How far a call reaches beyond the files that it names."""

from dataclasses import dataclass
from typing import Literal

Access = Literal["read", "write", "full"]


@dataclass(frozen=True, slots=True)
class Reach:
    access: Access | None = None
    """A command's, where there is a sandbox."""
    missing_sandbox: str | None = None
    """Why a command would run unconfined, though the settings want a sandbox."""
    host: str | None = None
    """The `name:port` that it contacts."""
    is_new_host: bool = True
    is_offline: bool = False
    """Whether commands are kept from the network, so that no mode may contact a host unasked."""

    @property
    def is_confined(self) -> bool:
        return self.access in ("read", "write")
