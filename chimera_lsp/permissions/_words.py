"""Shell words, with their quoting taken off."""

import os
import re
from dataclasses import dataclass

_PIECE = re.compile(
    r"""(?P<single>'[^']*')
      | (?P<double>"(?:[^"\\]|\\.)*")
      | (?P<ansi>\$'(?:[^'\\]|\\.)*')
      | (?P<escaped>\\.)
      | (?P<bare>[^'"\\$]+|\$)
      | (?P<broken>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
_EXPANSION_IN_QUOTES = re.compile(r"`|\$[\w{(\[@*#$!-]")
_HOME = re.compile(r'^("?)\$(?:HOME\b|\{HOME\})')
_SPECIAL = re.compile(r"[$`\s;&|<>()]")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    known: bool = True
    """False if an expansion decides it. It may then become any words, or none."""
    bare: str = ""
    """`text`, with a NUL for each character that was quoted."""

    @property
    def is_glob(self) -> bool:
        return "*" in self.bare or "?" in self.bare or "]" in self.bare.partition("[")[2]

    @property
    def is_fixed(self) -> bool:
        return self.known and not self.is_glob

    @property
    def is_option(self) -> bool:
        return self.text.startswith("-") and self.text != "-"

    @property
    def path(self) -> str:
        """The text as a path, as far as that can be told."""
        return self.text if self.known else _HOME.sub(lambda _: os.path.expanduser("~"), self.text)


UNKNOWN = Word("", known=False)


def read_word(source: str) -> Word:
    """What the shell makes of one word as it is typed."""
    text, bare, known = [], [], True
    for piece in _PIECE.finditer(source):
        kind, value = piece.lastgroup, piece[0]
        if kind == "single":
            value = value[1:-1]
        elif kind == "double":
            joined = _ESCAPE.sub(lambda m: "" if m[0] == "\\\n" else "\\ ", value)
            known &= not _EXPANSION_IN_QUOTES.search(joined)
            value = _ESCAPE_IN_QUOTES.sub(r"\1", value[1:-1])
        elif kind == "ansi":
            value = value[2:-1]
            known &= "\\" not in value
        elif kind == "escaped":
            value = value[1].strip("\n")
        else:
            known &= kind == "bare" and not _SPECIAL.search(value)
        text.append(value)
        bare.append(value if kind == "bare" else "\0" * len(value))
    return _expand_tilde(
        Word("".join(text), known and not _has_braces(bare), "".join(bare)), source
    )


def _has_braces(pieces: list[str]) -> bool:
    bare = "".join(pieces)
    inside = bare[bare.find("{") : bare.rfind("}")] if "{" in bare and "}" in bare else ""
    return "," in inside or ".." in inside


def _expand_tilde(word: Word, source: str) -> Word:
    if not source.startswith("~"):
        return word
    if source.partition("/")[0] != "~":
        return Word(word.text, False, word.bare)
    home = os.path.expanduser("~")
    return Word(home + word.text[1:], word.known, "\0" * len(home) + word.bare[1:])
