"""How a change is spelt for a client, in an approval and in a review."""

import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chimera_lsp._values.changes import FileChange, displayable, plain


def change_params(change: FileChange, uri: str, label: Callable[[Path], str]) -> dict[str, Any]:
    name, is_binary = displayable(label(change.path)), change.is_binary
    modes = {"before": _octal(change.old_mode), "after": _octal(change.new_mode)}
    return {
        "uri": uri,
        "path": name,
        "kind": change.kind,
        "diff": change.diff(name),
        "before": None if is_binary else change.before and displayable(plain(change.before)),
        "after": None if is_binary else change.after and displayable(plain(change.after)),
        "added": change.added,
        "removed": change.removed,
        "movedFrom": change.moved_from and displayable(label(change.moved_from)),
        "mode": modes if change.changes_mode else None,
        "link": change.is_link,
        "binary": is_binary,
        "hunks": [
            {
                "index": index,
                "oldStart": hunk.old_start,
                "oldLines": hunk.old_end - hunk.old_start,
                "newStart": hunk.new_start,
                "newLines": hunk.new_end - hunk.new_start,
            }
            for index, hunk in enumerate(change.hunks)
        ],
    }


def _octal(mode: int | None) -> str:
    return f"{stat.S_IMODE(mode or 0):o}"
