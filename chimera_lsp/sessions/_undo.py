"""Records each turn's file changes, and takes them back."""

import contextlib
import stat
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from chimera_lsp._system import secrets
from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.changes import FileChange, same_content
from chimera_lsp._values.errors import ConflictError, ToolError
from chimera_lsp.env import _disk
from chimera_lsp.env._backend import Backend
from chimera_lsp.sessions._format import Record
from chimera_lsp.sessions._inverse import without
from chimera_lsp.sessions._log import RecordLog
from chimera_lsp.sessions._texts import Texts


@dataclass
class Undone:
    restored: list[Path] = field(default_factory=list)
    conflicts: dict[Path, str] = field(default_factory=dict)
    """The files that were left as they are, each with a sentence that says why."""
    unsaved: list[Path] = field(default_factory=list)
    """Restored in a buffer only."""
    passed_over: dict[Path, str] = field(default_factory=dict)
    """The conflicts of later turns, which an earlier undo reported and which still stand."""


class UndoLog:
    def __init__(self, log: RecordLog, texts: Texts) -> None:
        self._log = log
        self._texts = texts

    async def catch_up(self) -> None:
        """Call under the session's lock, before anything is recorded."""
        if self._log.is_behind and (records := await self._read()):
            for scrap in await in_thread(self._scraps, records[-1]):
                with contextlib.suppress(OSError):
                    scrap.unlink()

    def has_scraps(self) -> bool:
        """Whether `catch_up` may have a file to clear away. This blocks, and needs no lock."""
        return any(self._scraps(record) for record in self._log.unread().read()[-1:])

    def record(self, turn_id: str, change: FileChange) -> None:
        """Call before the change is made, so that no kill can leave one that is not recorded."""
        path, before, after = change.path, change.before, change.after
        record: Record = {"type": "change", "turn": turn_id, "path": str(path)}
        if change.kind == "delete" and path.exists():
            # A buffer hides the file's BOM and encoding.
            before = _disk.read_text(path)
            record["mode"] = stat.S_IMODE(path.stat().st_mode)
        if change.kind == "create":
            record["new_folders"] = sum(not folder.exists() for folder in path.parents)
        for side, text in (("before", before), ("after", after)):
            record[side] = None if text is None else self._texts.put(text)
        self._log.append(record)

    def retract(self, turn_id: str, path: Path) -> None:
        """The file's last recorded change did not land."""
        self._log.append({"type": "retracted", "turn": turn_id, "path": str(path)})

    async def undo_last_turn(self, env: Backend) -> Undone:
        """Take back the last turn that changed files. A file goes back whole or not at all.

        A file with a conflict is tried again by each later undo, but holds up only the first.
        """
        passed_over: dict[Path, str] = {}
        for turn_id, files in reversed(_open_turns(await self._read()).items()):
            undone, is_news = Undone(passed_over=passed_over), False
            with anyio.CancelScope(shield=True):
                # Last first, so that a new folder is empty when its first file goes.
                for path, records in reversed(files.items()):
                    try:
                        if await self._take_back(path, records, env):
                            undone.restored.insert(0, path)
                        self._log.append({"type": "undone", "turn": turn_id, "path": str(path)})
                    except ToolError as error:
                        undone.conflicts = {path: _reason(error), **undone.conflicts}
                        if not records[-1].get("reported"):
                            is_news = True
                            self._log.append(
                                {"type": "conflict", "turn": turn_id, "path": str(path)}
                            )
            if undone.restored or is_news:
                undone.unsaved = [path for path in undone.restored if path in env.unsaved_texts()]
                return undone
            passed_over |= undone.conflicts
        return Undone(passed_over=passed_over)

    def _scraps(self, record: Record) -> list[Path]:
        """A kill in the middle of this change leaves the start of its text beside the file."""
        scraps = []
        if record["type"] == "change" and record.get("after"):
            with contextlib.suppress(OSError, ToolError):
                for scrap in Path(record["path"]).parent.glob(".chimera-*.tmp"):
                    meant = self._texts.get(record["after"]).encode("utf-8", "surrogateescape")
                    if scrap.is_file() and meant.startswith(scrap.read_bytes()):
                        scraps.append(scrap)
        return scraps

    async def _read(self) -> list[Record]:
        # A reader of its own, because a cancel leaves its thread running.
        log = self._log.unread()
        records = await in_thread(log.read)
        self._log = log
        return records

    async def _take_back(self, path: Path, records: list[Record], env: Backend) -> bool:
        # A deleted file's buffer stays open. The file comes back, whatever that holds by now.
        is_deleted = records[-1].get("after") is None and not path.exists()
        current = None if is_deleted else await env.load(path)
        text = await in_thread(self._without, path, records, current)
        if text == current:
            return False
        if secrets.is_sealed(text or ""):
            raise ToolError("Its earlier text holds a model key that this server has not loaded.")
        change = FileChange(path, current, text)
        await (in_thread(_disk.commit, change) if is_deleted else env.commit(change))
        with contextlib.suppress(OSError):
            if text is None:
                for folder in path.parents[: records[0].get("new_folders") or 0]:
                    folder.rmdir()
            elif modes := [each["mode"] for each in records if each.get("mode") is not None]:
                path.chmod(modes[0])
        return True

    def _without(self, path: Path, records: list[Record], current: str | None) -> str | None:
        def text_of(name: str | None) -> str | None:
            return None if name is None else self._texts.get(name)

        text = current
        try:
            for record in reversed(records):
                before, after = text_of(record.get("before")), text_of(record.get("after"))
                text = without(FileChange(path, before, after), text)
        except ToolError:
            # Several changes were lost with an unsaved buffer, or taken back by hand.
            if same_content(current, text_of(records[0].get("before"))):
                return current
            raise
        return text


def _open_turns(records: list[Record]) -> dict[str, dict[Path, list[Record]]]:
    """The changes that are not undone, by turn and file, oldest first."""
    turns: dict[str, dict[Path, list[Record]]] = {}
    for record in records:
        changes = turns.setdefault(record["turn"], {}).setdefault(Path(record["path"]), [])
        match record["type"]:
            case "change":
                changes.append(record)
            case "retracted":
                del changes[-1:]
            case "conflict" if changes:
                changes[-1]["reported"] = True
            case "undone":
                changes.clear()
    return {turn: {p: c for p, c in files.items() if c} for turn, files in turns.items()}


def _reason(error: ToolError) -> str:
    # A ConflictError's own words are meant for the model.
    return "It changed just then. Undo again." if isinstance(error, ConflictError) else str(error)
