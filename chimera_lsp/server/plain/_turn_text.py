"""Gathers what happens in one turn, to be read as Markdown."""

from chimera_lsp._values.markdown import code
from chimera_lsp.host._events import ShowChanges
from chimera_lsp.host.sessions._story import counts_of
from chimera_lsp.wire.types import (
    Notice,
    PromptJoined,
    ReplyReset,
    StepBegin,
    TextDelta,
    ToolBegin,
    ToolEnd,
    TurnBegin,
    TurnEnd,
    WireMessage,
)
from chimera_lsp.wire.wire import Wire

_ENDINGS = {"cancelled": "Stopped.", "failed": "Failed.", "limit": "Stopped at a limit."}


class TurnText:
    def __init__(self, wire: Wire, end: TurnEnd) -> None:
        self.end = end
        self.prompts: list[str] = []
        self.has_its_own_page = False
        self._is_running = False
        self._blocks: list[tuple[str, list[str]]] = []
        """Each one's kind, and the pieces of its text."""
        self._step_start = 0
        self._calls: dict[str, list[str]] = {}
        self._stop_listening = wire.on_message(self._follow)

    def markdown(self) -> str:
        text, previous = "", ""
        for kind, pieces in self._blocks:
            text += ("\n" if kind == previous == "call" else "\n\n") + "".join(pieces).strip()
            previous = kind
        parts = [text.strip()]
        if self._is_running:
            parts.append("*Still working.*")
        elif self.end.status != "completed":
            parts.append(f"**{_ENDINGS[self.end.status]}** {self.end.error or ''}".rstrip())
        if changed := [f"{code(each.label)} {counts_of([each])}" for each in self.end.changes]:
            parts.append(f"**Changed:** {', '.join(changed)}")
        return "\n\n".join(filter(None, parts))

    def _follow(self, message: WireMessage) -> None:
        if isinstance(message, TurnBegin) and message.turn_id == self.end.turn_id:
            self._is_running = True
            self._add_prompt(message.prompt)
        elif isinstance(message, TurnEnd) and message.turn_id == self.end.turn_id:
            self._is_running = False
            self._stop_listening()
        elif self._is_running:
            self._note(message)

    def _note(self, message: WireMessage) -> None:
        if isinstance(message, TextDelta):
            if self._blocks[-1][0] != "text":
                self._add("text", "")
            self._blocks[-1][1].append(message.text)
        elif isinstance(message, PromptJoined):
            self._add_prompt(message.prompt)
        elif isinstance(message, Notice) and message.text:
            self._add("notice", f"Note: {message.text}")
        elif isinstance(message, ToolBegin) and message.parent_call_id is None:
            self._calls[message.call_id] = self._add("call", f"- {code(message.title)}")
        elif isinstance(message, ToolEnd) and message.call_id in self._calls:
            self._calls[message.call_id][:] = [f"- {code(message.summary)}"]
        elif isinstance(message, ReplyReset):
            # The notice of the retry may have come first.
            for kind, pieces in self._blocks[self._step_start :]:
                if kind == "text":
                    pieces.clear()
        elif isinstance(message, StepBegin):
            self._step_start = len(self._blocks)
        elif isinstance(message, ShowChanges):
            self.has_its_own_page = True

    def _add_prompt(self, prompt: str) -> None:
        self.prompts.append(prompt)
        self._add("prompt", _quoted(prompt))

    def _add(self, kind: str, text: str) -> list[str]:
        self._blocks.append((kind, [text]))
        return self._blocks[-1][1]


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.strip().splitlines())
