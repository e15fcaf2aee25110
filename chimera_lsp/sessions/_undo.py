"""Records each turn's file changes, and takes them back."""

import stat
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from chimera_lsp import _secrets
from chimera_lsp._changes import FileChange
from chimera_lsp._errors import ConflictError, ToolError
from chimera_lsp._threads import in_thread
from chimera_lsp.env._environment import Environment
from chimera_lsp.sessions._log import Record, RecordLog, damaged


@dataclass
class Undone:
    restored: list[Path] = field(default_factory=list)
    conflicts: list[Path] = field(default_factory=list)


class UndoLog:
    def __init__(self, log: RecordLog) -> None:
        self._log = log

    def record(self, turn_id: str, change: FileChange) -> None:
        """Call before the change is made, so that no kill can leave one that is not recorded."""
        record: Record = {"type": "change", "turn": turn_id, "path": str(change.path)}
        for side, text in (("before", change.before), ("after", change.after)):
            record[side] = text and _secrets.seal(text)
        if change.kind == "delete" and change.path.exists():
            record["mode"] = stat.S_IMODE(change.path.stat().st_mode)
        self._log.append(record)

    def retract(self) -> None:
        """The change last recorded did not land."""
        self._log.append({"type": "retracted"})

    async def undo_last_turn(self, env: Environment) -> Undone:
        """Take back the last turn that changed files. A file goes back whole or not at all."""
        for turn_id, files in reversed((await in_thread(self._open_turns)).items()):
            undone = Undone()
            with anyio.CancelScope(shield=True):
                for path, records in files.items():
                    try:
                        if await _take_back(path, records, env):
                            undone.restored.append(path)
                    except ToolError:
                        undone.conflicts.append(path)
                self._log.append({"type": "undone", "turn": turn_id})
            if undone.restored or undone.conflicts:
                return undone
        return Undone()

    def _open_turns(self) -> dict[str, dict[Path, list[Record]]]:
        changes: list[Record] = []
        turns: dict[str, dict[Path, list[Record]]] = {}
        try:
            for record in self._log.read():
                if record["type"] == "change":
                    changes.append(record)
                elif record["type"] == "retracted":
                    changes.pop()
                else:
                    changes = [change for change in changes if change["turn"] != record["turn"]]
            for change in changes:
                files = turns.setdefault(change["turn"], {})
                files.setdefault(Path(change["path"]), []).append(change)
        except (LookupError, TypeError) as error:
            raise damaged(self._log.path, f"a record is incomplete ({error})") from None
        return turns


async def _take_back(path: Path, records: list[Record], env: Environment) -> bool:
    current = await env._load(path)
    text = await in_thread(_without, path, records, current)
    if text == current:
        return False
    await env._commit(FileChange(path, current, text))
    if current is None and "mode" in records[-1]:
        path.chmod(records[-1]["mode"])
    return True


def _without(path: Path, records: list[Record], text: str | None) -> str | None:
    for record in reversed(records):
        before, after = (record[s] and _secrets.unseal(record[s]) for s in ("before", "after"))
        inverse = FileChange(path, before, after).undone(text)
        if inverse is None or _secrets.is_sealed(inverse.after or ""):
            raise ConflictError(path)
        text = inverse.after
    return text
