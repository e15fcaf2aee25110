"""Finds ripgrep, and says what the version at hand can be trusted with."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from chimera_lsp._system import secrets
from chimera_lsp.env._backend import Query
from chimera_lsp.env._glob import Glob
from chimera_lsp.env._results import LINE_BYTES
from chimera_lsp.env._walk import repository_of

_OLDEST_TESTED = 13
# Older ones misread a .gitignore that has a BOM, and rules from a parent folder.
_OLDEST_TO_WALK = 15
_VERSION_SECONDS = 10
# Printing and sorting the names keeps one core busy. ripgrep itself stops at 12 threads.
_LISTING_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 12)


@dataclass(frozen=True)
class Ripgrep:
    program: str
    version: int

    @property
    def reads_gitignore_rightly(self) -> bool:
        return self.version >= _OLDEST_TO_WALK

    def command(self, query: Query, folder: Path, glob: Glob, most: int) -> list[str]:
        """All but the paths. `most` bounds the matches in one file."""
        argv = [self.program, "--no-config", "--no-messages", "--no-ignore-messages", "--null"]
        argv += ["--color=never", "--hidden", "--no-ignore-dot", "--no-ignore-global"]
        argv.append("--glob=!.git")
        if query.include_ignored:
            argv.append("--no-ignore")
        # Inside a repository this flag would let a .gitignore from above its root apply.
        elif repository_of(folder) is None:
            argv.append("--no-require-git")
        # A type, because --glob would bring ignored files back.
        if glob.names:
            argv += [*(f"--type-add=wanted:{name}" for name in glob.names), "--type=wanted"]
        if query.pattern is None:
            return [*argv, "--files", f"--threads={_LISTING_THREADS}", "--"]
        argv.append("--glob=!*\n*")  # A line break in a name would read as the end of a match.
        argv += ["--with-filename", "--line-number", "--no-heading", f"--max-count={most}"]
        argv += ["--crlf", "--encoding=utf-8", "--engine=auto"]
        argv += [f"--max-columns={LINE_BYTES}", "--max-columns-preview"]
        return [*argv, "--regexp", query.pattern, "--"]


def find_ripgrep() -> Ripgrep | None:
    """Blocks, the first time."""
    program = shutil.which("rg")
    return _checked(os.path.abspath(program)) if program else None


def search_problem() -> str | None:
    """For `doctor`: why searching is slower here than it could be."""
    ripgrep = find_ripgrep()
    advice = f"Results are right, but slower than with ripgrep {_OLDEST_TO_WALK}."
    if ripgrep is None:
        return f"ripgrep {_OLDEST_TESTED} or later is not on PATH, so Python searches. {advice}"
    if not ripgrep.reads_gitignore_rightly:
        cause = f"ripgrep {ripgrep.version} misreads some .gitignore files"
        return f"{cause}, so Python picks the files for it. {advice}"
    return None


@functools.cache
def _checked(program: str) -> Ripgrep | None:
    try:
        output = subprocess.run(
            [program, "--no-config", "--version"],
            env=secrets.child_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_SECONDS,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = int(found[1]) if (found := re.match(rb"ripgrep (\d+)", output)) else 0
    return Ripgrep(program, version) if version >= _OLDEST_TESTED else None
