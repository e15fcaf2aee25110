"""Runs a plugin's command, and gives it its context."""

import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import anyio

from chimera_lsp._system.threads import call_user_code
from chimera_lsp._values.errors import ArgumentError, ChimeraError, describe
from chimera_lsp._values.validation import suggestion
from chimera_lsp.agent._turn import AgentResult
from chimera_lsp.agent.prompt._attachments import Prompt
from chimera_lsp.env._environment import face_of
from chimera_lsp.host.sessions._session import Session
from chimera_lsp.host.slash._command import key_of
from chimera_lsp.plugins import CommandContext
from chimera_lsp.wire.types import Notice, UserQuestion

T = TypeVar("T")

_log = logging.getLogger(__name__)


async def call_command(session: Session, name: str, args: Any) -> Any:
    """Run a plugin's command, and return its JSON."""
    await session.project.refresh()
    functions = {key_of(n): f for n, f in session.project.assembly.plugins.commands.items()}
    if (function := functions.get(key_of(name))) is None:
        raise ArgumentError(f"'name': no plugin has '{name}'. {suggestion(name, functions)}")
    context = _Context(session)
    try:
        result = await call_user_code(function, context, args)
    except anyio.get_cancelled_exc_class():
        context.cancel()
        raise
    except Exception as error:
        _log.exception("The command %s failed", name)
        raise ChimeraError(f"The command '{name}' failed. {describe(error)}") from None
    try:
        return json.loads(json.dumps(result, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ChimeraError(f"The command '{name}' did not return JSON: {error}.") from None


class _Context(CommandContext):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.session_id = session.id
        self.env = face_of(session.project.env)
        self._waits: list[anyio.CancelScope] = []
        self._is_cancelled = False

    def cancel(self) -> None:
        """A sync command's thread runs on, so its questions and turns are ended here."""
        self._is_cancelled = True
        for scope in self._waits:
            scope.cancel()

    async def _unless_cancelled(self, wait: Callable[[], Awaitable[T]]) -> T:
        if not self._is_cancelled:
            with anyio.CancelScope() as scope:
                self._waits.append(scope)
                return await wait()
        raise ChimeraError("The command was cancelled.")

    async def async_ask(self, question: str, choices: Sequence[str] | None = None) -> str:
        timeout = self._session.settings.approval_timeout
        request = UserQuestion(str(question), [*map(str, choices or ())] or None, timeout=timeout)
        response = await self._unless_cancelled(lambda: self._session.wire.async_request(request))
        return str(response.answer)

    async def async_run(self, prompt: str) -> AgentResult:
        return await self._unless_cancelled(lambda: self._run(prompt))

    async def _run(self, prompt: str) -> AgentResult:
        job = self._session.submit(Prompt(prompt))
        await job.wait()
        if job.result is None:
            raise ChimeraError("The server is stopping.")
        return job.result

    def notify(self, text: str) -> None:
        self._session.wire.send_from_any_thread(Notice(str(text)))
