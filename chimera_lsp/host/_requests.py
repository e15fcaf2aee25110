"""The open approvals and questions, in the order to show them. The first answer wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import anyio

from chimera_lsp._values.errors import ArgumentError
from chimera_lsp._values.validation import suggestion
from chimera_lsp.host._front import Front
from chimera_lsp.host._tasks import Tasks
from chimera_lsp.wire.types import (
    ApprovalRequest,
    ApprovalResponse,
    UserAnswer,
    UserQuestion,
    WireMessage,
    WireRequest,
    WireResponse,
)

# What holds up a turn comes before what does not.
_RANKS = {"plan": 1, "trust": 2}
_HEADINGS = {"question": "Chimera asks", "plan": "The plan", "trust": "Trust this project?"}


@dataclass(frozen=True)
class Option:
    """One answer to an approval."""

    id: str
    title: str
    approved: bool = True
    remember: bool = False
    detail: str = ""
    """What it does beyond this one call."""
    effect: Callable[[], None] | None = None


@dataclass(eq=False)
class OpenRequest:
    request: WireRequest
    session_id: str | None
    deliver: Callable[[Any], object]
    options: Sequence[Option] = ()
    """An approval's answers, the safe one first."""
    label: Callable[[Path], str] = str
    """How its session names a file."""
    session_title: str = ""
    position: int = 0
    """Its place among the open requests when it arrived."""
    presenting: anyio.CancelScope = field(init=False)

    @property
    def rank(self) -> int:
        return _RANKS.get(self.request.kind, 0) if isinstance(self.request, UserQuestion) else 0

    @property
    def heading(self) -> str:
        request = self.request
        if isinstance(request, UserQuestion):
            return _HEADINGS[request.kind]
        assert isinstance(request, ApprovalRequest)
        if request.command is not None:
            return "Run this command?"
        if len(request.changes) == 1:
            return f"{request.changes[0].kind.capitalize()} {self.label(request.changes[0].path)}?"
        if request.changes:
            return f"Change these {len(request.changes)} files?"
        return f"Use {request.tool_name}?"

    def option(self, option_id: str) -> Option:
        options = {option.id: option for option in self.options}
        if option_id not in options:
            raise ArgumentError(f"'option' is not offered here. {suggestion(option_id, options)}")
        return options[option_id]


@dataclass
class RequestOpened(WireMessage):
    entry: OpenRequest


@dataclass
class RequestResolved(WireMessage):
    request_id: str


class Requests:
    def __init__(self, front: Front, tasks: Tasks) -> None:
        self._front = front
        self._tasks = tasks
        self.by_id: dict[str, OpenRequest] = {}
        self.on_open: list[Callable[[OpenRequest], None]] = []
        self.on_close: list[Callable[[OpenRequest], None]] = []

    def open(self, entry: OpenRequest) -> None:
        entries = sorted([*self.by_id.values(), entry], key=lambda each: each.rank)
        self.by_id = {each.request.request_id: each for each in entries}
        entry.position = entries.index(entry)
        self._front.send(RequestOpened(entry), entry.session_id)
        entry.presenting = self._tasks.start(self._present, entry)
        for listener in self.on_open:
            listener(entry)

    def offer(
        self,
        question: UserQuestion,
        session_id: str | None,
        on_answer: Callable[[str], None],
        session_title: str = "",
    ) -> str:
        """Ask a question that holds nothing up. Returns its id, to withdraw it by."""
        entry = OpenRequest(question, session_id, lambda response: on_answer(response.answer))
        entry.session_title = session_title
        self.open(entry)
        return question.request_id

    def is_open_in(self, session_id: str) -> bool:
        return any(entry.session_id == session_id for entry in self.by_id.values())

    def answer(self, response: WireResponse, option_id: str | None = None) -> bool:
        """Returns whether the request was still open. An option decides over the response."""
        if (entry := self.by_id.get(response.request_id)) is None:
            return False
        _check(entry.request, response)
        if option_id is not None:
            option = entry.option(option_id)
            assert isinstance(response, ApprovalResponse)
            response = replace(response, approved=option.approved, remember=option.remember)
            if option.effect:
                option.effect()
        self.close(response.request_id)
        return entry.deliver(response) is not False

    def close(self, request_id: str | None) -> None:
        if request_id and (entry := self.by_id.pop(request_id, None)):
            entry.presenting.cancel()
            self._front.send(RequestResolved(request_id), entry.session_id)
            for listener in self.on_close:
                listener(entry)

    async def _present(self, entry: OpenRequest) -> None:
        if entry.request.request_id in self.by_id:
            await self._front.present(entry)


def _check(request: WireRequest, response: WireResponse) -> None:
    if isinstance(request, ApprovalRequest) and isinstance(response, ApprovalResponse):
        count = sum(len(change.hunks) for change in request.changes)
        if any(not 0 <= index < count for index in response.hunks or ()):
            raise ArgumentError(f"'hunks': this request has {count}, counted from 0.")
    elif isinstance(request, UserQuestion) and isinstance(response, UserAnswer):
        answer, choices = response.answer, request.choices or []
        if request.kind != "question" and answer and answer not in choices:
            advice = suggestion(answer, choices)
            raise ArgumentError(f"'answer' must be one of the choices. {advice}")
