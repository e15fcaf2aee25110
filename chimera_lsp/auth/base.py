"""What an auth backend implements."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

__all__ = ["AuthProvider", "Credential"]


@dataclass
class Credential:
    provider: str
    token: str = field(repr=False)
    refresh_token: str | None = field(default=None, repr=False)
    expires_at: float | None = None
    """Seconds since the epoch, as from `time.time()`. None for never."""

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and time.time() >= self.expires_at


class AuthProvider(ABC):
    """Gets tokens for the provider of the same name. Its methods may block."""

    @property
    @abstractmethod
    def provider_name(self) -> str: ...

    @abstractmethod
    def authenticate(self) -> Credential: ...

    def refresh(self, credential: Credential) -> Credential:
        """Replace a credential that has expired or was refused."""
        return self.authenticate()
