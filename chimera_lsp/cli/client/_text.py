"""Makes text from a model, a file or a command safe to write to a terminal."""

import re
import unicodedata

from chimera_lsp._values.unseen import with_unseen_spelt

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}

_NOT_PLAIN = re.compile(r"[^\t\n -~]")
# Control characters, surrogates, and the separators of lines and paragraphs.
_ACTIVE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def prose(text: str) -> str:
    """For reading. Spells out what would act on the terminal, and keeps joiners and spaces."""
    return _NOT_PLAIN.sub(lambda found: _spelt(found[0]) if _acts(found[0]) else found[0], text)


def exact(text: str) -> str:
    """For approving. Also spells out what cannot be seen, or looks like a plain space."""
    return with_unseen_spelt(text, _spelt)


def one_line(text: str, width: int = 160) -> str:
    first, _, rest = text.strip().partition("\n")
    return exact(first[:width].rstrip()) + (" …" if rest or len(first) > width else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _acts(character: str) -> bool:
    return (
        unicodedata.category(character) in _ACTIVE_CATEGORIES
        or unicodedata.bidirectional(character) in _REORDERING
    )


def _spelt(character: str) -> str:
    return f"<U+{ord(character):04X}>"
