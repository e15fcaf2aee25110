"""Where a repository's HEAD is, read from its files: no process, and none of its settings."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from chimera_lsp.env._walk import repository_of

_OWN_COMMIT = re.compile(r"commit(?: \((?:amend|initial)\))?:")


@dataclass(frozen=True)
class Head:
    repository: Path
    branch: str | None
    commit: str | None
    log_size: int = field(default=0, compare=False)

    @property
    def name(self) -> str:
        return self.branch or (self.commit or "")[:7]


def head_of(folder: Path) -> Head | None:
    if (repository := repository_of(folder)) is None:
        return None
    own, common = git_folders(repository)
    try:
        log_size = (own / "logs/HEAD").stat().st_size
    except OSError:
        log_size = 0
    head = _read(own / "HEAD").strip()
    if not head.startswith("ref: "):
        return Head(repository, None, _commit(head), log_size)
    ref = head.removeprefix("ref: ")
    commit = _read(common / ref).strip()
    if not commit:
        above, found, _ = _read(common / "packed-refs").partition(f" {ref}\n")
        commit = above.rpartition("\n")[2] if found else ""
    return Head(repository, ref.removeprefix("refs/heads/"), _commit(commit), log_size)


def has_only_committed_since(head: Head) -> bool:
    """Whether every move of HEAD since was a new commit, which changes no file."""
    entries = _read(git_folders(head.repository)[0] / "logs/HEAD", head.log_size).splitlines()
    for entry in entries:
        ids, _, action = entry.partition("\t")
        if len(set(ids.split()[:2])) > 1 and not _OWN_COMMIT.match(action):
            return False
    return bool(entries)


def git_folders(repository: Path) -> tuple[Path, Path]:
    """The one that holds HEAD, and the one that holds refs and objects. A worktree has two."""
    own = repository / ".git"
    if not os.path.isdir(own):
        own = repository / _read(own).strip().removeprefix("gitdir: ")
    return own, own / _read(own / "commondir").strip()


def _commit(text: str) -> str | None:
    return text if re.fullmatch("[0-9a-f]{40,64}", text) else None


def _read(path: Path, offset: int = 0) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            file.seek(offset)
            return os.fsdecode(file.read())
    except (OSError, ValueError):
        return ""
