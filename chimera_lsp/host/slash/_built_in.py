"""How a built-in /command is written."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp.agent.prompt._attachments import Prompt
from chimera_lsp.host._events import SessionSwitched
from chimera_lsp.host._host import Host
from chimera_lsp.host.sessions._job import Job
from chimera_lsp.host.sessions._session import Session
from chimera_lsp.host.slash._command import BUILT_IN, SlashCommand
from chimera_lsp.host.slash._turn import run_as_turn
from chimera_lsp.wire.types import UserQuestion

T = TypeVar("T")

_MOST_CHOICES = 20


@dataclass
class Call:
    host: Host
    session: Session
    prompt: Prompt
    args: str
    afterwards: list[Callable[[], None]] = field(default_factory=list)
    """Called once the answer has been shown."""

    async def ask(self, question: str, choices: list[str]) -> str:
        """Empty if the user declines."""
        if len(choices) > _MOST_CHOICES:
            question += (
                f" These are the first {_MOST_CHOICES} of {len(choices)}. For another, give the "
                "command an argument."
            )
        request = UserQuestion(question, choices[:_MOST_CHOICES] or None, timeout=None)
        return str((await self.session.wire.async_request(request)).answer).strip()

    async def pick(self, question: str, options: Mapping[str, T]) -> T | None:
        answer = await self.ask(question, list(options))
        if answer and answer not in options:
            raise ChimeraError(f"'{answer}' is not one of the choices.")
        return options.get(answer)

    def switch_to(self, session: Session, prompt: str | None = None) -> None:
        def switch() -> None:
            self.session.wire.send(SessionSwitched(session.id, prompt))
            self.host.switch_to(session)

        self.afterwards.append(switch)


Begin = Callable[[Call], Awaitable[Job]]
Answer = Callable[[Call], Awaitable[str]]


def built_in(name: str, description: str) -> Callable[[Begin], Begin]:
    """For a command that begins a job of its own."""

    def register(begin: Begin) -> Begin:
        BUILT_IN[name] = SlashCommand(description, begin, is_built_in=True)
        return begin

    return register


def aside(name: str, description: str) -> Callable[[Answer], Answer]:
    """For a command that answers in Markdown, and that the model never hears of."""

    def register(answer: Answer) -> Answer:
        @built_in(name, description)
        async def begin(call: Call) -> Job:
            def afterwards() -> None:
                for step in call.afterwards:
                    step()

            return run_as_turn(
                call.session,
                call.prompt,
                lambda: answer(call),
                is_aside=True,
                afterwards=afterwards,
            )

        return answer

    return register
