"""An append-only file of JSON records, one to a line, that survives a hard kill."""

import json
import os
from pathlib import Path
from typing import Any

from chimera_lsp._errors import ChimeraError

FORMAT = 1

Record = dict[str, Any]


def check_format(header: object, path: Path) -> None:
    version = header.get("format") if isinstance(header, dict) else None
    if not isinstance(version, int):
        raise damaged(path, "it has no format version")
    if version > FORMAT:
        raise ChimeraError(
            f"{path} is in format {version}, from a newer Chimera LSP. Upgrade to open it. "
            "It was left as it is."
        )


def damaged(path: Path, how: str) -> ChimeraError:
    return ChimeraError(f"{path} is damaged: {how}. It was left as it is; start a new session.")


class RecordLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._known_size = 0

    @property
    def is_behind(self) -> bool:
        """Whether the file holds more than was last read or written here."""
        try:
            return self.path.stat().st_size != self._known_size
        except FileNotFoundError:
            return self._known_size != 0

    def read(self) -> list[Record]:
        """Every whole record. A last line that a kill cut short is left out."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            content = b""
        records: list[Record] = []
        for number, line in enumerate(content.split(b"\n")[:-1], start=1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except ValueError:
                record = None
            if not isinstance(record, dict):
                raise damaged(self.path, f"line {number} is not a record")
            if not records:
                check_format(record, self.path)
            records.append(record)
        self._known_size = len(content)
        return records[1:]

    def append(self, record: Record) -> None:
        """Add a record. The caller holds the session's lock."""
        try:
            with open(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
                size = file.seek(0, os.SEEK_END)
                if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                    file.seek(0)
                    size = file.truncate(file.seek(file.read().rfind(b"\n") + 1))
                records = [record] if size else [{"format": FORMAT}, record]
                size += file.write("".join(json.dumps(r) + "\n" for r in records).encode())
        except OSError as error:
            raise ChimeraError(f"{self.path} cannot be written: {error.strerror}.") from None
        self._known_size = size
