"""A project's stored sessions: one folder each, for the owner only."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from chimera_lsp._errors import ChimeraError
from chimera_lsp._folders import make_private_folder, project_data_folder, write_private
from chimera_lsp.sessions._log import FORMAT, Record, RecordLog
from chimera_lsp.sessions._undo import UndoLog

_TITLE_CHARS = 80
_SUMMARY_FILE = "session.json"
_TRANSCRIPT_FILE = "transcript.jsonl"


@dataclass(frozen=True)
class SessionSummary:
    session_id: str
    title: str
    created_at: str
    updated_at: str


class StoredSession:
    def __init__(self, folder: Path) -> None:
        self.id = folder.name
        self.transcript = RecordLog(folder / _TRANSCRIPT_FILE)
        self.undo = UndoLog(RecordLog(folder / "changes.jsonl"))
        self._folder = folder

    @property
    def exists(self) -> bool:
        return self.transcript.path.exists()

    def fresh_transcript(self) -> RecordLog:
        """A second reader, which leaves `transcript` knowing what it knew."""
        return RecordLog(self.transcript.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the session against other editors, for one turn, undo or compaction."""
        lock = FileLock(self._folder / "lock", mode=0o600, timeout=0, thread_local=False)
        try:
            make_private_folder(self._folder)
            lock.acquire()
        except Timeout:
            raise ChimeraError(
                "This session is busy in another editor or terminal. Wait, or start a new one."
            ) from None
        except OSError as error:
            raise ChimeraError(f"{self._folder} cannot be written: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()
            if not self.exists:
                shutil.rmtree(self._folder, ignore_errors=True)

    def append(self, record: Record) -> None:
        if record.get("typed") and not (self._folder / _SUMMARY_FILE).exists():
            title = " ".join(record["typed"][: 4 * _TITLE_CHARS].split())[:_TITLE_CHARS]
            summary = {"format": FORMAT, "title": title, "created_at": _stamp(datetime.now(UTC))}
            write_private(self._folder / _SUMMARY_FILE, json.dumps(summary))
        self.transcript.append(record)

    def summary(self) -> SessionSummary | None:
        """What a listing shows, without reading the transcript. None if nothing is stored."""
        try:
            updated = _stamp(datetime.fromtimestamp(self.transcript.path.stat().st_mtime, UTC))
        except OSError:
            return None
        try:
            stored = json.loads((self._folder / _SUMMARY_FILE).read_bytes())
            return SessionSummary(self.id, stored["title"], stored["created_at"], updated)
        except (OSError, ValueError, LookupError, TypeError):
            return SessionSummary(self.id, "(untitled)", updated, updated)

    def delete(self) -> None:
        with self.locked():
            self.transcript.path.unlink(missing_ok=True)


class SessionStore:
    def __init__(self, root: Path) -> None:
        self._folder = project_data_folder(root) / "sessions"

    def create(self, session_id: str | None = None) -> StoredSession:
        """A new session, which reaches the disk with its first record."""
        return StoredSession(self._folder / (session_id or uuid.uuid4().hex[:12]))

    def find(self, session_id: str) -> StoredSession | None:
        if not re.fullmatch(r"[\w-]{1,64}", session_id):
            return None
        session = StoredSession(self._folder / session_id)
        return session if session.exists else None

    def list(self) -> list[SessionSummary]:
        """Newest first."""
        summaries = (StoredSession(folder).summary() for folder in self._folder.glob("*"))
        return sorted(filter(None, summaries), key=lambda s: s.updated_at, reverse=True)


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
