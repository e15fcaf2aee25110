"""Finds the files that a confined command must not see, or must not change."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from chimera_lsp._system.folders import PROJECT_FOLDER
from chimera_lsp._values.errors import ToolError
from chimera_lsp.permissions._path_pattern import Covers
from chimera_lsp.permissions._rules import Rule

_MOST_FOLDERS = 200_000
_SETTLED_NS = 2_000_000_000
"""A folder that changed more lately than this could change again and keep its time."""
_IN_ANY_FOLDER = (".git", PROJECT_FOLDER)
# Settings from which an editor, an agent, a shell or git runs code.
_AT_THE_TOP = """
    .aider.conf.yml .claude .codex .continue .cursor .devcontainer .dir-locals.el .dir-locals-2.el
    .envrc .exrc .gemini .githooks .helix .husky .idea .kiro .lazy.lua .mcp.json .nvim.lua .nvimrc
    .opencode .pre-commit-config.yaml .roo .vimrc .vscode .windsurf .zed opencode.json
    opencode.jsonc
""".split()  # noqa: SIM905


@dataclass
class Guarded:
    """Paths as they were found, so some may be links."""

    hidden: list[str] = field(default_factory=list)
    locked: list[str] = field(default_factory=list)


@dataclass
class _Listing:
    stamp: tuple[int, int] | None
    found: Guarded = field(default_factory=Guarded)
    folders: list[str] = field(default_factory=list)


class Finder:
    """For one set of rules. It lists again only the folders that have changed. It blocks."""

    def __init__(self, rules: Sequence[Rule], roots: Sequence[str]) -> None:
        self._roots = roots
        self._hides = [self._test(rule) for rule in rules if rule.is_on_reading]
        self._locks = [self._test(rule) for rule in rules if not rule.is_on_reading]
        self._listings: dict[str, _Listing] = {}

    def hides(self, path: str) -> bool:
        return any(covers(path) for covers in self._hides)

    def follows(self, path: str) -> bool:
        """Whether it would be guarded in any other folder too."""
        moved = f"/elsewhere/{os.path.basename(path)}{'/' * os.path.isdir(path)}"
        tests = self._hides if self.hides(path) else self._hides + self._locks
        return os.path.basename(path) in _IN_ANY_FOLDER or any(covers(moved) for covers in tests)

    def find(self, trees: Sequence[str]) -> Guarded:
        found, pending, listings = Guarded(), [], {}
        found.locked += (f"{root}/{name}" for root in self._roots for name in _AT_THE_TOP)
        found.locked = [path for path in found.locked if os.path.lexists(path)]
        for tree in filter(os.path.lexists, trees):
            if self._sort(tree, os.path.isdir(tree), found) and os.path.isdir(tree):
                pending.append(tree)
        while pending:
            if (folder := pending.pop()) not in listings:
                listing = listings[folder] = self._list(folder)
                found.hidden += listing.found.hidden
                found.locked += listing.found.locked
                pending += listing.folders
            if len(listings) > _MOST_FOLDERS:
                raise ToolError(
                    f"The workspace has over {_MOST_FOLDERS:,} folders, too many for the sandbox. "
                    "Ask for full access."
                )
        self._listings = listings
        return Guarded(found.hidden, list(_outermost(found.locked)))

    def _test(self, rule: Rule) -> Covers:
        return rule.path.guarding(self._roots) if rule.path else lambda path: True

    def _sort(self, path: str, is_folder: bool, found: Guarded) -> bool:
        """Returns whether what is inside it needs a look."""
        marked, name = path + "/" * is_folder, path.rpartition("/")[2]
        if self._hides and self.hides(marked):
            found.hidden.append(path)
            return False
        if name in _IN_ANY_FOLDER or (self._locks and any(test(marked) for test in self._locks)):
            found.locked.append(path)
            return bool(self._hides) and name != ".git"
        return True

    def _list(self, folder: str) -> _Listing:
        try:
            status = os.lstat(folder)
            stamp = status.st_ino, status.st_ctime_ns
            if (known := self._listings.get(folder)) and known.stamp == stamp:
                return known
            listing = _Listing(stamp if time.time_ns() - stamp[1] > _SETTLED_NS else None)
            with os.scandir(folder) as entries:
                for entry in entries:
                    is_link = entry.is_symlink()
                    is_folder = os.path.isdir(entry.path) if is_link else entry.is_dir()
                    if self._sort(entry.path, is_folder, listing.found) and is_folder > is_link:
                        listing.folders.append(entry.path)
            return listing
        except (FileNotFoundError, NotADirectoryError):
            return _Listing(None)
        except OSError:
            # What it holds is not known, and a command might be able to make it readable.
            return _Listing(None, Guarded(hidden=[folder]))


def _outermost(paths: Sequence[str]) -> Iterator[str]:
    last = None
    for path in sorted(f"{path}/" for path in paths):
        if last is None or not path.startswith(last):
            yield (last := path)[:-1]
