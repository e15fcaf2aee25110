"""Finds the files that .gitignore leaves in, as ripgrep does. Everything here blocks."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Rule(NamedTuple):
    base: int
    """The length of the path of the rule's folder, with its final slash."""
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool


def repository_of(folder: Path) -> Path | None:
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


def walk(folder: Path, ignored_too: bool = False) -> Iterator[str]:
    """The paths of the files under a folder. Links are not followed."""
    in_repository = repository_of(folder) is not None
    pending = [(str(folder), inherited_rules(folder))]
    while pending:
        current, inherited = pending.pop()
        rules = [] if ignored_too else with_rules_of(current, inherited, in_repository)
        with contextlib.suppress(OSError), os.scandir(current) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_ignored(entry.path, is_folder, rules):
                    continue
                if is_folder:
                    pending.append((entry.path, rules))
                elif entry.is_file(follow_symlinks=False):
                    yield entry.path


def listed_among(files: Iterable[Path], folder: Path) -> list[Path]:
    """Those that `walk` would give, if they existed."""
    in_repository = repository_of(folder) is not None

    @functools.cache
    def rules_in(each: Path) -> list[Rule] | None:
        """None if the folder itself is ignored."""
        above = inherited_rules(folder) if each == folder else rules_in(each.parent)
        if above is None or (each != folder and is_ignored(str(each), True, above)):
            return None
        return with_rules_of(str(each), above, in_repository)

    def is_listed(file: Path) -> bool:
        rules = rules_in(file.parent)
        return rules is not None and not is_ignored(str(file), False, rules)

    return [file for file in files if file == folder or is_listed(file)]


def is_ignored(path: str, is_folder: bool, rules: list[Rule]) -> bool:
    if path.endswith("/.git") or "\n" in path:
        return True
    for base, regex, ignores, folders_only in reversed(rules):
        if (is_folder or not folders_only) and regex.search(path[base:]):
            return ignores
    return False


def inherited_rules(folder: Path) -> list[Rule]:
    in_repository = repository_of(folder) is not None
    rules: list[Rule] = []
    for parent in reversed(folder.parents):
        rules = with_rules_of(str(parent), rules, in_repository)
    return rules


def with_rules_of(folder: str, inherited: list[Rule], in_repository: bool) -> list[Rule]:
    if os.path.exists(os.path.join(folder, ".git")):
        inherited = ([] if in_repository else inherited) + _read(folder, ".git/info/exclude")
    return inherited + _read(folder, ".gitignore")


def _read(folder: str, name: str) -> list[Rule]:
    file = Path(folder, name)
    try:
        text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
    except OSError:
        return []
    base = len(folder.rstrip("/")) + 1
    return [rule for line in text.split("\n") if (rule := _parse(line, base))]


def _parse(line: str, base: int) -> Rule | None:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    if not line.endswith("\\ "):
        line = line.rstrip()
    try:
        regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(line.removesuffix("/"))
        if regex is None or ignores is None:
            return None
        # The walk judges each folder on its way down, so a rule is not to match through a parent.
        exact = regex.replace("(?:(?P<ps_d>/)|$)", "$")
        return Rule(base, re.compile(exact), ignores, line.endswith("/"))
    except (ValueError, re.error):
        return None
