"""Stands in for ripgrep, as a process of its own: a runaway regex can only be killed."""

import codecs
import contextlib
import io
import itertools
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from chimera_lsp.env._results import LINE_BYTES
from chimera_lsp.env._walk import walk

_FIRST_BYTES = 64 * 1024
_POSIX_CLASSES = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9A-Fa-f",
}


def _compile(pattern: str) -> re.Pattern[str]:
    for name, members in _POSIX_CLASSES.items():
        pattern = pattern.replace(name, members)
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        print(f"regex parse error:\nerror: {error}", file=sys.stderr)
        sys.exit(2)


def _matches(regex: re.Pattern[str], file: io.BufferedReader) -> Iterator[bytes]:
    start = file.peek()
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if b"\0" in start and not is_wide:
        return
    lines = io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "replace", "\n")
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            return
        line = line.removesuffix("\n").removesuffix("\r")
        if regex.search(line):
            yield f"{number}:{line[:LINE_BYTES]}\n".encode()


def _main(pattern: str | None, folder: str, target: str, most: int) -> None:
    regex = None if pattern is None else _compile(pattern)
    base = len(folder.rstrip("/")) + 1
    paths = walk(Path(folder)) if target == "./" else [os.path.join(folder, target[2:])]
    with open(1, "wb", closefd=False) as output:
        for path in paths:
            name = b"./" + os.fsencode(path[base:])
            if regex is None:
                output.write(name + b"\0")
                continue
            source = 0 if target == "-" else path
            with contextlib.suppress(OSError), io.FileIO(source) as file:
                matches = _matches(regex, io.BufferedReader(file, _FIRST_BYTES))
                output.writelines(name + b"\0" + m for m in itertools.islice(matches, most))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
