"""Parts the reasoning that some models put at the start of their text, in tags, from the answer."""

from collections.abc import Iterator
from typing import Literal

Channel = Literal["text", "thinking"]

_OPENING, _CLOSING = "<think>", "</think>"
_LONGEST_INDENT = 1000


class ThinkTags:
    def __init__(self) -> None:
        self._place: Literal["before", "inside", "after", "answer"] = "before"
        self._held = ""

    def split(self, text: str) -> Iterator[tuple[Channel, str]]:
        """What may be the start of a tag is held back until the next piece."""
        text, self._held = self._held + text, ""
        if self._place == "before":
            start = text.lstrip()
            if start.startswith(_OPENING):
                self._place, text = "inside", start.removeprefix(_OPENING)
            elif _OPENING.startswith(start) and len(text) < _LONGEST_INDENT:
                self._held = text
            else:
                self._place = "answer"
        if self._place == "inside":
            thought, closing, text = text.partition(_CLOSING)
            if closing:
                self._place = "after"
            elif (last := thought.rfind("<")) >= 0 and _CLOSING.startswith(thought[last:]):
                thought, self._held = thought[:last], thought[last:]
            yield "thinking", thought
        if self._place == "after" and (text := text.lstrip("\r\n")):
            self._place = "answer"
        if self._place == "answer":
            yield "text", text

    def rest(self) -> tuple[Channel, str]:
        return "thinking" if self._place == "inside" else "text", self._held
