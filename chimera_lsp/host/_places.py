"""The place that a name in a reply or in a command's output stands for."""

import os
import re
from pathlib import Path

from chimera_lsp._values.errors import ToolError
from chimera_lsp.env._backend import Backend

# As compilers, pytest, tsc and web links write a line.
_PLACE = re.compile(r"(.+?)(?::(\d{1,9})(?:[:-]\d+)?:?|\((\d{1,9}),\d+\):?|#L(\d{1,9})\S*|::\S+)?")
_LONGEST_NAME = 1000


def place_named(name: str, env: Backend) -> tuple[Path, int | None] | None:
    """An existing file, and a line counted from 0."""
    if len(name) > _LONGEST_NAME or not (found := _PLACE.fullmatch(name.strip())):
        return None
    number = found[2] or found[3] or found[4]
    line = max(int(number) - 1, 0) if number else None
    # The last is for the a/ and b/ of a diff.
    for text, at in ((found[0], None), (found[1], line), (re.sub("^[ab]/", "", found[1]), line)):
        try:
            path = env.resolve(text)
        except ToolError:
            continue
        if os.path.isfile(path):
            return path, at
    return None
