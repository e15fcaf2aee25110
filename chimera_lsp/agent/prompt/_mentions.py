"""Finds the files that a prompt names as @path, or as @path:100-120."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from chimera_lsp.agent._run import Run
from chimera_lsp.tools.files._page import Lines
from chimera_lsp.wire.types import Notice

_MENTION = re.compile(r"""(?<![\w@])@(?:"([^"\n]+)"(:[\d-]+)?|(\S+))""")
_WITH_LINES = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:-L?(\d{1,9})|:\d+)?")
_PUNCTUATION = ".,;:!?)]}'\"`"
# A list, because any ending would take in decorators such as @app.route.
_FILE_NAME = re.compile(
    r"[\w .+/-]+\.(?:c|cc|cpp|cs|css|csv|dart|el|ex|go|h|hpp|hs|html|java|js|json|jsx|kt|lua|md|ml"
    r"|nix|php|py|rb|rs|rst|scala|sh|sql|svelte|swift|toml|ts|tsx|txt|vue|xml|ya?ml|zig)(?:[:-]\d+)*",
    re.IGNORECASE,
)
_MOST_MISSES_NAMED = 10


def mentioned(text: str, run: Run) -> list[tuple[str, Lines | None]]:
    """One outside the workspace is left for the model to ask for."""
    found, unsaved = [], run.env.unsaved_texts()
    missed: dict[str, None] = {}
    for mention in _MENTION.finditer(text):
        quoted, after, bare = (group.replace("\0", "") for group in mention.groups(""))
        name = quoted + after if quoted else bare.rstrip(_PUNCTUATION)
        for file, lines in _readings(bare, name):
            path = run.env.resolve(file)
            if run.is_inside(path) and (os.path.exists(path) or path in unsaved):
                found.append((file, lines))
                break
        else:
            # After a quote or a slash, it is part of an import or an address.
            begins_word = not text[max(mention.start() - 1, 0) : mention.start()].strip(" \t\r\n(")
            if begins_word and _looks_like_a_path(name, run.env.workdir):
                missed[name] = None
    if missed:
        names, folder = ", ".join(list(missed)[:_MOST_MISSES_NAMED]), run.env.workdir
        run.send(Notice(f"Not attached: {names}. There is no such file in {folder}.", "warning"))
    return found


def _readings(bare: str, name: str) -> Iterator[tuple[str, Lines | None]]:
    """The most literal first, since a file's own name may end in a dot or in :12."""
    yield from ((each, None) for each in (bare, name) if each)
    if match := _WITH_LINES.fullmatch(name):
        first, last = sorted(max(int(number), 1) for number in (match[2], match[3] or match[2]))
        yield match[1], (first, last)


def _looks_like_a_path(name: str, folder: Path) -> bool:
    first, slash, _ = name.partition("/")
    if not first:
        # Bundlers write @/lib for a project's own source.
        return len(name) > 1 and os.path.exists(name)
    if slash and (first == "~" or os.path.isdir(folder / first)):
        return True
    is_npm_scope = os.path.isdir(folder / "node_modules" / f"@{first}")
    return _FILE_NAME.fullmatch(name) is not None and not is_npm_scope
