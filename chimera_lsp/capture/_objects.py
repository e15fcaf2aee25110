"""Reads a repository's objects through an empty repository of our own. Everything here blocks.

So git sees none of the project's settings or hooks, and has nothing there to write to.
"""

import os
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

from chimera_lsp.capture._head import git_folders

_SECONDS = 60


def held(repository: Path, digests: Collection[str]) -> set[str]:
    """Those of the blobs that it has."""
    lines = _git(repository, ["cat-file", "--batch-check", "--buffer"], digests) or b""
    return {line.split()[0] for line in lines.decode().splitlines() if " blob " in line}


def blobs(repository: Path, digests: Collection[str]) -> dict[str, bytes]:
    output = _git(repository, ["cat-file", "--batch", "--buffer"], digests) or b""
    found, position = {}, 0
    while (end := output.find(b"\n", position)) >= 0:
        digest, *facts = output[position:end].split()
        position = end + 1
        if len(facts) == 2:
            found[digest.decode()] = output[position : position + int(facts[1])]
            position += int(facts[1]) + 1
    return found


def differing(repository: Path, old: str | None, new: str | None) -> set[Path] | None:
    """The files that differ between two commits. None if git cannot tell."""
    if not (old and new):
        return None
    names = _git(repository, ["diff-tree", "-r", "-z", "--name-only", old, new], ())
    if names is None:
        return None
    return {repository / os.fsdecode(name) for name in names.split(b"\0") if name}


def _git(repository: Path, arguments: list[str], lines: Collection[str]) -> bytes | None:
    try:
        with tempfile.TemporaryDirectory(prefix="chimera-") as empty:
            Path(empty, "refs").mkdir()
            Path(empty, "HEAD").write_text("ref: refs/heads/none\n")
            environment = {
                "PATH": os.environ.get("PATH", os.defpath),
                "HOME": empty,
                "GIT_DIR": empty,
                "GIT_OBJECT_DIRECTORY": str(git_folders(repository)[1] / "objects"),
                "GIT_CONFIG_NOSYSTEM": "1",
            }
            return subprocess.run(
                ["git", *arguments],
                input="".join(f"{line}\n" for line in lines).encode(),
                cwd=empty,
                env=environment,
                capture_output=True,
                timeout=_SECONDS,
                check=True,
            ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
