"""What a call would do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from chimera_lsp._values.changes import FileChange
from chimera_lsp.permissions._reach import Reach


@dataclass(frozen=True)
class Action:
    """What a call would do. Rules and the user judge this value, and this value is committed."""

    kind: Literal["free", "read", "edit", "command", "other"]
    run: Callable[[], Awaitable[str]] | None = None
    """Does it and returns the result. The pipeline commits an edit's changes itself, first."""
    paths: tuple[Path, ...] = ()
    change: FileChange | None = None
    command: str | None = None
    refusal_if_unasked: str | None = None
    """Why it may happen only if the user has seen it and said yes."""
    reach: Reach = field(default_factory=Reach)
    outlives_call: bool = False
    """Whether it goes on in the background, where its writes cannot be recorded."""
    several: tuple[FileChange, ...] = ()
    """In place of `change`, for an edit across files. It lands whole or not at all."""

    @property
    def changes(self) -> tuple[FileChange, ...]:
        return (self.change,) if self.change else self.several
