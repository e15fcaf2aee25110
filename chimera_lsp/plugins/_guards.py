"""Tells which plugins have a required hook, even while they cannot be loaded."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from chimera_lsp._system.folders import data_folder, write_private
from chimera_lsp.plugins._sources import Source

_REQUIRED = re.compile(rb"^[^#\n]*\brequired\s*=(?!\s*False)", re.MULTILINE)


def reads_like_a_guard(texts: Iterable[bytes]) -> bool:
    return any(b"register_hook" in text and _REQUIRED.search(text) for text in texts)


def was_a_guard(source: Source) -> bool:
    """As of its last version that loaded, in any server."""
    return os.path.exists(_mark_of(source))


def remember(source: Source, is_guard: bool) -> None:
    # Where nothing can be stored, its text is all that there is to go by.
    with suppress(OSError):
        if is_guard and not was_a_guard(source):
            write_private(_mark_of(source), "")
        elif not is_guard:
            _mark_of(source).unlink()


def _mark_of(source: Source) -> Path:
    digest = hashlib.sha256(os.fsencode(source.place)).hexdigest()[:16]
    return data_folder() / "guard-plugins" / f"v1-{digest}"
