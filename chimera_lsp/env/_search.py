"""Searches and lists files with ripgrep, or else with a Python process that prints the same."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import anyio

from chimera_lsp._system import secrets
from chimera_lsp._system.processes import supervised
from chimera_lsp._system.threads import in_thread
from chimera_lsp._values import limits
from chimera_lsp._values.changes import displayable, plain
from chimera_lsp._values.errors import ToolError
from chimera_lsp.env._backend import Found, Hides
from chimera_lsp.env._glob import Glob
from chimera_lsp.env._results import LINE_BYTES, Results, Selection
from chimera_lsp.env._walk import is_listed, repository_of

_STDIN = "-"
_FAILED = 2
_ERROR_BYTES = 1000
_CHUNK_BYTES = 64 * 1024
# Printing and sorting the names keeps one core busy. ripgrep itself stops at 12 threads.
_LISTING_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 12)


@dataclass(frozen=True)
class Query:
    pattern: str | None
    """None lists the files."""
    path: Path
    glob: str | None
    label: str
    hides: Hides
    limit: int


async def find(query: Query, unsaved: Mapping[Path, str]) -> Found:
    with anyio.move_on_after(limits.SEARCH_SECONDS):
        return await _find(query, unsaved)
    raise ToolError(f"Stopped after {limits.SEARCH_SECONDS} s. Narrow the path, glob or pattern.")


async def _find(query: Query, unsaved: Mapping[Path, str]) -> Found:
    nearby = [path for path in unsaved if path.is_relative_to(query.path)]
    _check(query, is_unsaved=bool(nearby))
    if os.path.isdir(query.path) or (nearby and query.path not in unsaved):
        folder, name, label = query.path, "", query.label
    else:
        folder, name, label = query.path.parent, query.path.name, os.path.dirname(query.label)
    prefix = "" if label in ("", ".") else label.rstrip("/") + "/"
    glob = Glob(query.glob or "", folder, prefix)
    selection = Selection(folder, prefix, glob, query.hides, query.limit)
    results = Results(selection, is_listing=query.pattern is None)

    if nearby:
        for path in await in_thread(lambda: [p for p in nearby if is_listed(p, query.path)]):
            results.stand_in(path, await _matches_in(unsaved[path], query, glob))
    if query.path not in unsaved and os.path.exists(query.path):
        await _scan(query, folder, f"./{name}", glob, results.add)
    return await in_thread(results.found)


async def _matches_in(text: str, query: Query, glob: Glob) -> bytes | None:
    if query.pattern is None:
        return None
    output = bytearray()
    await _scan(query, Path("/"), _STDIN, glob, output.extend, displayable(plain(text)).encode())
    return bytes(output)


def _check(query: Query, *, is_unsaved: bool) -> None:
    if ".git" in Path(query.label).parts:
        raise ToolError(".git is never searched or listed. Use git commands in bash instead.")
    if query.pattern is not None and re.search(r"[\0\n]|(?<!\\)(\\\\)*\\n", query.pattern):
        raise ToolError("A pattern matches within one line. Search for one of the lines instead.")
    if is_unsaved or os.path.isdir(query.path):
        return
    if not os.path.exists(query.path):
        raise ToolError(f"{query.label} does not exist. Use list_files to see what does.")
    if not os.path.isfile(query.path):
        raise ToolError(f"{query.label} is a pipe, socket or device, not a file or folder.")


async def _scan(
    query: Query,
    folder: Path,
    target: str,
    glob: Glob,
    collect: Callable[[bytes], None],
    text: bytes | None = None,
) -> None:
    env = secrets.child_environment()
    if rg := shutil.which("rg"):
        argv, cwd = [os.path.abspath(rg), *_rg_arguments(query, folder, glob), "--", target], folder
    else:
        # Started elsewhere, so that nothing in the searched folder can be imported.
        request = json.dumps([query.pattern, str(folder), target, query.limit + 1])
        argv, cwd = [sys.executable, "-P", "-m", "chimera_lsp.env._scan", request], Path("/")
        env["PYTHONPATH"] = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    errors = b""

    async def read_errors() -> None:
        nonlocal errors
        errors = await process.stderr.read(_ERROR_BYTES)

    try:
        async with (
            supervised(argv, cwd=cwd, env=env, stdin=text is not None) as process,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(read_errors)
            if text is not None:
                tasks.start_soon(process.feed, text)
            await in_thread(_read_all, process.stdout.detach(), collect)
            exit_code = await process.wait()
    except (OSError, ValueError) as error:
        raise ToolError(f"Cannot search {query.label}: {error}.") from None
    # A file that cannot be read also gives this code, but no message.
    if exit_code > _FAILED or (exit_code == _FAILED and errors):
        raise _failure(exit_code, errors.decode(errors="replace").strip())


def _read_all(pipe: IO[bytes], collect: Callable[[bytes], None]) -> None:
    with pipe:
        while chunk := pipe.read(_CHUNK_BYTES):
            collect(chunk)


def _failure(exit_code: int, message: str) -> ToolError:
    if "regex" not in message:
        return ToolError(f"The search failed with exit code {exit_code}. {message}")
    cause = re.search(r"^error: (.*)", message, re.MULTILINE)
    return ToolError(
        f"The pattern is not a valid regular expression: {cause[1] if cause else message}. "
        r"To match ( ) [ ] { } . * + ? | ^ $ or \ itself, put a backslash before it."
    )


def _rg_arguments(query: Query, folder: Path, glob: Glob) -> list[str]:
    arguments = ["--no-config", "--no-messages", "--no-ignore-messages", "--color=never"]
    arguments += ["--hidden", "--no-ignore-dot", "--no-ignore-global", "--glob=!.git", "--null"]
    # Inside a repository this flag would let a .gitignore from above its root apply.
    if repository_of(folder) is None:
        arguments.append("--no-require-git")
    # A type, because --glob would bring ignored files back.
    if glob.names:
        arguments += [*(f"--type-add=wanted:{name}" for name in glob.names), "--type=wanted"]
    if query.pattern is None:
        return [*arguments, "--files", f"--threads={_LISTING_THREADS}"]
    # A line break in a name would read as the end of a match.
    arguments += ["--glob=!*\n*", "--with-filename", "--line-number", "--no-heading"]
    arguments += ["--crlf", "--encoding=utf-8", "--engine=auto", f"--max-count={query.limit + 1}"]
    arguments += [f"--max-columns={LINE_BYTES}", "--max-columns-preview"]
    return [*arguments, "--regexp", query.pattern]
