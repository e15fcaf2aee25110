"""A first look at the project, so that a model starts from real paths and text, not guesses."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from chimera_lsp._changes import plain
from chimera_lsp._errors import ToolError
from chimera_lsp.agent._prompt import fenced
from chimera_lsp.agent._run import Run
from chimera_lsp.hooks.events import HookEvent

_SECONDS = 3
_FILES_CONSIDERED = 5000
_MATCHES_CONSIDERED = 200
_PROMPT_CHARS_CONSIDERED = 1000
_LISTING_CHARS = 600
_FILES_CHARS = 2400
_MOST_FILES = 6
_MOST_DEFINITIONS = 2
"""A name that is defined more often than this points to no file in particular."""

_DEFINES = (
    r"^(?:\s*(?:(?:export|default|pub|public|local|async) )*"
    r"(?:def|class|function|func|fn|struct|enum|interface|trait) ({names})\b"
    r"|(?:export )?(?:const )?({names}) ?=)"
)
_MATCH = re.compile(r"(.+?):\d+:(.*)")


@dataclass
class Overview:
    sections: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)


async def overview(prompt: str, run: Run, attached: Collection[Path]) -> Overview:
    """The project's files by name, and the text of small ones that the prompt is about."""
    result, setup = Overview(), run.setup
    # Nobody asked for these reads, so they must not get round a missing tool or a guarding hook.
    if (
        not {"read_file", "list_files"} <= setup.tools.keys()
        or setup.hooks._has_subscribers(HookEvent.PRE_TOOL_USE)
        or not run.is_inside(run.env.workdir)
    ):
        return result
    with anyio.move_on_after(_SECONDS), suppress(ToolError):
        found = await run.env._list_files(
            run.env.workdir, None, hides=run.hider(), limit=_FILES_CONSIDERED
        )
        files = [name for name in found.lines if "/." not in f"/{name}"]
        if files and not found.truncated:
            result.sections.append(_listing(files))
            labels = await _files_meant(prompt[:_PROMPT_CHARS_CONSIDERED], files, run)
            paths = [path for path in map(run.env._resolve, labels) if path not in attached]
            await _add_those_that_fit(paths[:_MOST_FILES], run, result)
    return result


def _listing(files: list[str]) -> str:
    if len(names := "\n".join(files)) <= _LISTING_CHARS:
        return f"The project's files:\n{fenced(names)}"
    top = sorted({"".join(name.partition("/")[:2]) for name in files})
    if len(names := "\n".join(top)) > _LISTING_CHARS:
        names = names[:_LISTING_CHARS].rpartition("\n")[0] + "\n..."
    return f"The project has {len(files)} files. Its top level:\n{fenced(names)}"


async def _files_meant(prompt: str, files: list[str], run: Run) -> list[str]:
    """Files that the prompt names, then those that define a name in it, then those that use it."""
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", prompt)}
    meant = [name for name in files if name in words or name.rpartition("/")[2] in words]
    if names := sorted(set(re.findall(r"\b[A-Za-z_]\w+", prompt, re.ASCII))):
        pattern = _DEFINES.format(names="|".join(names))
        definers: dict[str, list[str]] = {}
        for label, line in await _matches(pattern, files, run):
            if match := re.match(pattern, line):
                definers.setdefault(match[1] or match[2], []).append(label)
        if rare := [name for name in definers if len(definers[name]) <= _MOST_DEFINITIONS]:
            meant += [label for name in rare for label in definers[name]]
            uses = await _matches(rf"\b(?:{'|'.join(rare)})\b", files, run)
            meant += [label for label, _ in uses]
    return list(dict.fromkeys(meant))


async def _matches(pattern: str, files: list[str], run: Run) -> list[tuple[str, str]]:
    found = await run.env._search(
        pattern, run.env.workdir, None, hides=run.hider(), limit=_MATCHES_CONSIDERED
    )
    listed, matches = set(files), map(_MATCH.match, found.lines)
    return [(match[1], match[2]) for match in matches if match and match[1] in listed]


async def _add_those_that_fit(paths: list[Path], run: Run, result: Overview) -> None:
    room, hides = min(_FILES_CHARS, run.output_chars), run.hider()
    for path in paths:
        with suppress(ToolError):
            if run.is_inside(path) and not hides(path) and (text := await run.env._load(path)):
                section = f"File {run.env._label(path)}:\n{fenced(plain(text))}"
                if len(section) <= room:
                    room -= len(section)
                    run.conversation.mark_seen(path, text)
                    result.sections.append(section)
                    result.paths.append(path)
