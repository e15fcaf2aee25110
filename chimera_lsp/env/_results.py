"""Keeps the first results in path order, out of any number that arrive in any order."""

import heapq
import os
from dataclasses import dataclass
from pathlib import Path

from chimera_lsp._values import limits
from chimera_lsp._values.changes import displayable
from chimera_lsp.env._backend import Found, Hides
from chimera_lsp.env._glob import Glob

_LINE_CHARS = 300
LINE_BYTES = 4 * _LINE_CHARS + 4
_UNSORTED_BYTES = 4 * limits.MIB


@dataclass(frozen=True)
class Selection:
    """Which files under a folder count, and how they are shown."""

    folder: Path
    prefix: str
    glob: Glob
    hides: Hides
    limit: int


class Results:
    """Takes `./name NUL` for each file of a listing, or `./name NUL number:text LF` for a match."""

    def __init__(self, selection: Selection, *, is_listing: bool) -> None:
        self._selection = selection
        self._end = b"\0" if is_listing else b"\n"
        self._records: list[bytes] = []
        self._unfinished = b""
        self._unsorted_bytes = 0
        self._too_late: bytes | None = None
        self._stand_ins: dict[bytes, list[bytes]] = {}

    def add(self, chunk: bytes) -> None:
        """Blocks."""
        records = (self._unfinished + chunk).split(self._end)
        self._unfinished = records.pop()
        if (too_late := self._too_late) is not None:
            records = [record for record in records if record < too_late]
        self._records += records
        self._unsorted_bytes += len(chunk) if records else 0
        if self._unsorted_bytes > _UNSORTED_BYTES:
            self._prune()

    def stand_in(self, path: Path, matches: bytes | None) -> None:
        """Use a file's name, or the output of a search of its text, in place of the disk's."""
        name = b"./" + os.fsencode(path.relative_to(self._selection.folder))
        parts = (line.partition(b"\0") for line in (matches or b"").split(b"\n"))
        renamed = [name + mark + rest for _, mark, rest in parts if mark]
        self._stand_ins[name] = [name] if matches is None else renamed

    def _prune(self) -> None:
        """Drop what can no longer be among the first."""
        self._records, self._unsorted_bytes = self._first(self._from_disk()), 0
        if len(self._records) > self._selection.limit:
            self._too_late = _name_in(self._records[-1])

    def found(self) -> Found:
        """Blocks."""
        unsaved = [record for records in self._stand_ins.values() for record in records]
        first, limit = self._first(self._from_disk() + unsaved), self._selection.limit
        return Found([self._show(record) for record in first[:limit]], len(first) > limit)

    def _from_disk(self) -> list[bytes]:
        if not self._stand_ins:
            return self._records
        return [record for record in self._records if _name_in(record) not in self._stand_ins]

    def _first(self, records: list[bytes]) -> list[bytes]:
        # A heap, because sorting them all would take a good part of the time that finding did.
        heapq.heapify(records)
        first: list[bytes] = []
        while records and len(first) <= self._selection.limit:
            of_file = [heapq.heappop(records)]
            name, mark, _ = of_file[0].partition(b"\0")
            if self._end == b"\n":
                if not mark:
                    continue  # ripgrep's remark on a binary file
                while records and records[0].startswith(name + mark):
                    of_file.append(heapq.heappop(records))
                of_file.sort(key=lambda record: int(record[len(name) + 1 :].partition(b":")[0]))
            if self._is_wanted(os.fsdecode(name[2:])):
                first += of_file
        return first

    def _is_wanted(self, relative: str) -> bool:
        selection = self._selection
        is_asked_for = "\n" not in relative and selection.glob.matches(relative)
        return is_asked_for and not selection.hides(selection.folder / relative)

    def _show(self, record: bytes) -> str:
        name, _, match = record.partition(b"\0")
        label = displayable(self._selection.prefix + os.fsdecode(name[2:]))
        if not match:
            return label
        number, _, text = match.removesuffix(b"\r").decode(errors="replace").partition(":")
        clipped = text if len(text) <= _LINE_CHARS else text[:_LINE_CHARS] + " [...]"
        return f"{label}:{number}:{clipped}"


def _name_in(record: bytes) -> bytes:
    return record.partition(b"\0")[0]
