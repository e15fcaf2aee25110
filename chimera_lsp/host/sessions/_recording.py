"""Keeps what the front is sent during one turn, so that it can be drawn again."""

from collections.abc import Callable
from dataclasses import replace

from chimera_lsp.wire.types import (
    Attached,
    Notice,
    PromptJoined,
    QueueChanged,
    ReplyReset,
    StepBegin,
    TextDelta,
    ThinkingDelta,
    TodoUpdate,
    ToolBegin,
    ToolEnd,
    ToolOutput,
    TurnBegin,
    TurnEnd,
    WireMessage,
)

_Words = TextDelta | ThinkingDelta
_Lasting = Attached | Notice | PromptJoined | StepBegin | TodoUpdate | ToolBegin | ToolEnd | _Words
_SUBAGENT_RESULT_CHARS = 2000


class Recording:
    def __init__(self, turn_id: str, on_end: Callable[["Recording"], None]) -> None:
        self.turn_id = turn_id
        self._on_end = on_end
        self._messages: list[WireMessage] = []
        self._output: dict[str, list[ToolOutput]] = {}
        """Of the calls that still run. A result takes its place."""
        self._queue: list[QueueChanged] = []
        self._is_running = False

    @property
    def messages(self) -> list[WireMessage]:
        output = (each for pieces in self._output.values() for each in pieces)
        return [*self._messages, *output, *self._queue]

    def note(self, message: WireMessage) -> None:
        if isinstance(message, TurnBegin | TurnEnd) and message.turn_id == self.turn_id:
            self._messages.append(message)
            self._is_running, self._output, self._queue = isinstance(message, TurnBegin), {}, []
            if not self._is_running:
                self._on_end(self)
        elif self._is_running:
            self._note_within(message)

    def _note_within(self, message: WireMessage) -> None:
        messages, last = self._messages, self._messages[-1]
        if isinstance(message, _Words) and isinstance(last, _Words) and type(last) is type(message):
            messages[-1] = replace(last, text=last.text + message.text)
        elif isinstance(message, ToolOutput):
            self._output.setdefault(message.call_id, []).append(message)
        elif isinstance(message, QueueChanged):
            self._queue = [message]
        elif isinstance(message, ReplyReset):
            step = max(i for i, m in enumerate(messages) if isinstance(m, StepBegin | TurnBegin))
            messages[step:] = [each for each in messages[step:] if not isinstance(each, _Words)]
        elif isinstance(message, _Lasting):
            messages.append(message)
            if isinstance(message, ToolEnd):
                self._output.pop(message.call_id, None)

    def for_storing(self) -> list[WireMessage]:
        """Without the arguments and results that the transcript holds already."""
        own: set[str] = set()
        lean = []
        for message in self._messages:
            if isinstance(message, ToolBegin) and message.parent_call_id is None:
                own.add(message.call_id)
                message = replace(message, tool_args={})
            elif isinstance(message, ToolEnd):
                room = 0 if message.call_id in own else _SUBAGENT_RESULT_CHARS
                message = replace(message, result=message.result[:room])
            lean.append(message)
        return lean
