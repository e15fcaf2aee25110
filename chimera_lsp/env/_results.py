"""Keeps the first results in path order, out of any number that arrive in any order."""

import os
from pathlib import Path

from chimera_lsp._changes import displayable
from chimera_lsp.env._environment import Found, Hides
from chimera_lsp.env._glob import Glob

_LINE_CHARS = 300
LINE_BYTES = 4 * _LINE_CHARS + 4
_SLACK = 2000


def _name_in(record: bytes) -> bytes:
    return record.partition(b"\0")[0]


class Results:
    """Takes lines of `./name`, or of `./name NUL number:text` with each file's lines in order."""

    def __init__(self, folder: Path, prefix: str, glob: Glob, hides: Hides, limit: int) -> None:
        self._folder = folder
        self._prefix = prefix
        self._glob = glob
        self._hides = hides
        self._limit = limit
        self._records: list[bytes] = []
        self._unfinished = b""
        self._too_late: bytes | None = None
        self._stand_ins: dict[bytes, list[bytes]] = {}
        self._wanted: set[bytes] = set()

    def add(self, chunk: bytes) -> None:
        records = (self._unfinished + chunk).split(b"\n")
        self._unfinished = records.pop()
        if (too_late := self._too_late) is not None:
            records = [record for record in records if record < too_late]
        self._records += records

    def stand_in(self, path: Path, matches: "Results | None") -> None:
        """Use a file's name, or these matches, in place of what the disk gives for it."""
        name = b"./" + os.fsencode(path.relative_to(self._folder))
        if matches is None:
            self._stand_ins[name] = [name]
        else:
            parts = (record.partition(b"\0") for record in matches._records)
            self._stand_ins[name] = [name + mark + rest for _, mark, rest in parts if mark]

    def is_crowded(self) -> bool:
        return len(self._records) > 2 * self._limit + _SLACK

    def prune(self) -> None:
        """Blocks."""
        self._records = self._first([r for r in self._records if self._is_from_disk(r)])
        if len(self._records) > self._limit:
            self._too_late = _name_in(self._records[-1])

    def found(self) -> Found:
        """Blocks."""
        self.prune()
        records = self._records
        if self._stand_ins:
            records = self._first(sum(self._stand_ins.values(), records))
        return Found([self._show(r) for r in records[: self._limit]], len(records) > self._limit)

    def _is_from_disk(self, record: bytes) -> bool:
        return not self._stand_ins or _name_in(record) not in self._stand_ins

    def _first(self, records: list[bytes]) -> list[bytes]:
        first: list[bytes] = []
        for record in sorted(records, key=_name_in):
            if self._is_wanted(record):
                first.append(record)
                if len(first) > self._limit:
                    break
        return first

    def _is_wanted(self, record: bytes) -> bool:
        name = _name_in(record)
        if name in self._wanted:
            return True
        relative = os.fsdecode(name[2:])
        if name == record and b" (found " in record and b"binary file" in record:
            return False  # ripgrep's remark on a binary file
        if not self._glob.matches(relative) or self._hides(self._folder / relative):
            return False
        self._wanted.add(name)
        return True

    def _show(self, record: bytes) -> str:
        name, _, match = record.partition(b"\0")
        label = displayable(self._prefix + os.fsdecode(name[2:]))
        if not match:
            return label
        number, _, text = match.removesuffix(b"\r").decode(errors="replace").partition(":")
        clipped = text if len(text) <= _LINE_CHARS else text[:_LINE_CHARS] + " [...]"
        return f"{label}:{number}:{clipped}"
