"""What a plugin's command can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from chimera_lsp._system.threads import on_event_loop, run_sync
from chimera_lsp._values.errors import ChimeraError
from chimera_lsp.env._environment import Environment


class RunResult(Protocol):
    """An `AgentResult`, which lives in a layer above this one."""

    @property
    def output(self) -> str: ...
    @property
    def steps(self) -> int: ...
    @property
    def tool_calls_total(self) -> int: ...
    @property
    def cost(self) -> float: ...
    @property
    def success(self) -> bool: ...
    @property
    def error(self) -> str | None: ...


class CommandContext(ABC):
    """The first argument of a command. An async command awaits the `async_` forms."""

    env: Environment
    session_id: str

    def ask(self, question: str, choices: Sequence[str] | None = None) -> str:
        """Ask the user, and wait for the answer."""
        _require_own_thread("ask")
        return run_sync(self.async_ask(question, choices))

    def run(self, prompt: str) -> RunResult:
        """Run a turn of the agent in this session, and wait for its end."""
        _require_own_thread("run")
        return run_sync(self.async_run(prompt))

    @abstractmethod
    async def async_ask(self, question: str, choices: Sequence[str] | None = None) -> str: ...

    @abstractmethod
    async def async_run(self, prompt: str) -> RunResult: ...

    @abstractmethod
    def notify(self, text: str) -> None:
        """Show the user a line of text."""


def _require_own_thread(method: str) -> None:
    if on_event_loop():
        raise ChimeraError(
            f"In an async function, {method}() would freeze the server. Await async_{method}()."
        )
