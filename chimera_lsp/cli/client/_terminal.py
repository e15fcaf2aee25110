"""Writing to the user, and reading their answers."""

import os
import select
import sys
import termios
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from chimera_lsp._values.changes import split_lines, with_ending
from chimera_lsp.cli.client._text import prose

if TYPE_CHECKING:
    from rich.console import Console

_POLL_SECONDS = 0.05
_LINE_BYTES = 65536


class Screen:
    """One output stream. All that is written here is shown as text, never acted on."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._open_line: tuple[str, str] | None = None
        self._after_return = False

    def line(self, text: str = "", style: str = "") -> None:
        self.end_line()
        self._write(text, style)
        self._write("\n")

    def prompt(self, text: str) -> None:
        """Begin a line that the user's Enter will end."""
        self.end_line()
        self._write(text, "bold")

    def stream(self, text: str, style: str = "", margin: str = "") -> None:
        """Continue text that arrives in pieces. A CR begins a new line, so it hides nothing."""
        if not text:
            return
        if self._open_line != (style, margin):
            self.end_line()
        rest = text.removeprefix("\n") if self._after_return else text
        self._after_return = text.endswith("\r")
        lines = split_lines(with_ending(rest, "\n"))
        if lines:
            self._write(("" if self._open_line else margin) + margin.join(lines), style)
            self._open_line = None if lines[-1].endswith("\n") else (style, margin)

    def end_line(self) -> None:
        if self._open_line:
            self._open_line = None
            self._write("\n")

    def _write(self, text: str, style: str = "") -> None:
        text = prose(text)
        if style and self._console.color_system and not self._console.no_color:
            text = self._console.get_style(style).render(text)
        self._file.buffer.write(text.encode(self._file.encoding, "backslashreplace"))
        self._file.buffer.flush()

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(file=self._file)


class Terminal:
    """A person at a keyboard, and the screen in front of them."""

    def __init__(self, keyboard: int, screen: Screen) -> None:
        self._keyboard = keyboard
        self.screen = screen

    @classmethod
    def find(cls, stderr: Screen) -> "Terminal | None":
        try:
            if os.isatty(0):
                seen = sys.stderr.isatty()
                return cls(0, stderr if seen else Screen(open(os.ttyname(0), "w")))
            # A task that was piped in from an interactive shell.
            if sys.stderr.isatty() and not os.path.samestat(os.fstat(0), os.stat(os.devnull)):
                return cls(os.open("/dev/tty", os.O_RDONLY), stderr)
        except OSError:
            pass
        return None

    def discard_typing(self) -> None:
        """What was typed before a request appeared is not an answer to it."""
        termios.tcflush(self._keyboard, termios.TCIFLUSH)

    def ask(self, prompt: str, abandoned: Callable[[], bool]) -> str | None:
        """The line typed, which Ctrl-D leaves empty, or None once nobody waits for it."""
        self.screen.prompt(prompt)
        while not abandoned():
            if select.select([self._keyboard], [], [], _POLL_SECONDS)[0]:
                typed = os.read(self._keyboard, _LINE_BYTES).decode(errors="replace")
                if not typed.endswith("\n"):
                    self.screen.line()
                return typed.strip()
        self.screen.line()
        return None
