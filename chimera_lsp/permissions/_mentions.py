"""The paths that a command line names."""

import contextlib
import fnmatch
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from chimera_lsp.permissions._path_pattern import real_path
from chimera_lsp.permissions._script import Script
from chimera_lsp.permissions._words import Word
from chimera_lsp.permissions._wrappers import Command, program_of

_MOST_FOLDERS = 8
_MOST_ENTRIES = 1000
_LONGEST_PATH = 1024
_ONLY_PRINT = {"echo", "printf"}
_ONLY_READ = {"cat", "cd", "diff", "du", "file", "grep", "head", "ls", "rg", "stat", "tail", "wc"}
_ONLY_READ |= {"test", "git blame", "git diff", "git log", "git show", "git status"}
_DEVICES = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/zero", "/dev/urandom"}
# As in `--file=x`, `if=x`, `HEAD:x` and `@x`.
_LEAD_IN = re.compile(r"^[^=:@]*[=:@]@?")


@dataclass(frozen=True, slots=True)
class Mention:
    named: str
    real: str
    may_write: bool


def redirected_writes(script: Script, workdir: str) -> Iterator[Mention]:
    folders = _folders(script, workdir)
    return (mention for word in script.writes for mention in _locate(word, folders, True))


def mentions(script: Script, workdir: str) -> Iterator[Mention]:
    """Every redirection's file, and every argument taken as a path."""
    words = {(word, False) for word in script.reads} | {(word, True) for word in script.writes}
    for command in script.commands + script.wrapped:
        # What is printed may be a name for `xargs` to pass on.
        if program_of(command) not in _ONLY_PRINT or script.wrapped:
            may_write = _may_write(command)
            words.update((word, may_write) for word in _with_values(command[1:]))
    folders = _folders(script, workdir)
    for word, may_write in sorted(words, key=lambda item: item[0].text):
        yield from _locate(word, folders, may_write)


def likely_paths(
    script: Script, command: Command, arguments: Iterable[Word], workdir: str
) -> Iterator[Mention]:
    """Those of a command's arguments that are more like a path than like a pattern or message."""
    if program_of(command) in _ONLY_PRINT:
        return
    folders, may_write = _folders(script, workdir), _may_write(command)
    for word in _with_values(arguments):
        if word.is_option or word.text in _DEVICES:
            continue
        for mention in _locate(word, folders, may_write):
            top = "/" + mention.real.split("/")[1]
            could_be_made = may_write and "/" in word.text and os.path.isdir(top)
            if could_be_made or os.path.lexists(mention.named):
                yield mention


def _with_values(arguments: Iterable[Word]) -> Iterator[Word]:
    for word in arguments:
        yield word
        if _LEAD_IN.match(word.text):
            yield Word(_LEAD_IN.sub("", word.text))


def _may_write(command: Command) -> bool:
    names = {program_of(command), " ".join(word.text for word in command[:2])}
    return not names & _ONLY_READ or any(word.text.startswith("--output") for word in command)


def _folders(script: Script, workdir: str) -> list[str]:
    """The folders that the line may be in at one point or another."""
    folders = [workdir]
    for command in script.commands + script.wrapped:
        if program_of(command) in ("cd", "pushd"):
            target = next((word.path for word in command[1:] if not word.is_option), None)
            target = os.path.expanduser("~") if target is None else target
            if len(folders) < _MOST_FOLDERS and "\0" not in target:
                folders += {_real(folder, target) for folder in (workdir, folders[-1])}
    return list(dict.fromkeys(folders))


def _real(folder: str, path: str) -> str:
    return real_path("/" if path.startswith("/") else folder, [p for p in path.split("/") if p])


def _locate(word: Word, folders: list[str], may_write: bool) -> Iterator[Mention]:
    if not 0 < len(word.path) <= _LONGEST_PATH or "\0" in word.path:
        return
    for folder in folders:
        matches = _expand(folder, word.path) if word.is_glob else []
        for path in [word.path, *_alternatives(word), *matches]:
            named = os.path.normpath(os.path.join(folder, path))
            yield Mention(named, _real(folder, path), may_write)


def _alternatives(word: Word) -> list[str]:
    braces = None if word.known else re.fullmatch(r"([^{]*)\{([^{}]*)\}(.*)", word.path)
    return [braces[1] + choice + braces[3] for choice in braces[2].split(",")] if braces else []


def _expand(folder: str, glob: str) -> list[str]:
    """What the shell would expand a glob to, as far as a quick look tells."""
    paths, budget = ["/" if glob.startswith("/") else folder], _MOST_ENTRIES
    for segment in filter(None, glob.split("/")):
        if not re.search(r"[*?\[]", segment):
            paths = [os.path.join(path, segment) for path in paths]
            continue
        parents, paths = paths, []
        for parent in parents:
            with contextlib.suppress(OSError), os.scandir(parent) as entries:
                names = [entry.name for entry in itertools.islice(entries, budget)]
                budget -= len(names)
                shown = (name for name in names if segment[0] == "." or name[0] != ".")
                paths += [os.path.join(parent, name) for name in fnmatch.filter(shown, segment)]
    return paths
