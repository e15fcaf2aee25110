"""The small public face of a Policy."""

from collections.abc import Iterable

from chimera_lsp.permissions._policy import Policy
from chimera_lsp.permissions._remembered import RememberedRules


class Permissions:
    """A mode (`ask`, `accept-edits`, `plan` or `auto`) and rules such as `bash(git status *)`.

    Raises ValueError for an unknown mode or a malformed rule.
    """

    def __init__(
        self,
        mode: str = "ask",
        *,
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
        remembered: RememberedRules | None = None,
    ) -> None:
        self._policy = Policy(mode, allow=allow, ask=ask, deny=deny, remembered=remembered)

    @property
    def mode(self) -> str:
        return self._policy.mode

    @mode.setter
    def mode(self, mode: str) -> None:
        self._policy.mode = mode


def policy_of(permissions: Permissions) -> Policy:
    return permissions._policy
