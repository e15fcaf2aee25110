"""Error messages that tell a model how to recover: the nearest path, the nearest text."""

import difflib
import re
from pathlib import Path, PurePosixPath

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.changes import displayable, plain, split_lines
from chimera_lsp._values.errors import ToolError
from chimera_lsp.tools._context import ToolContext

_FILES_CONSIDERED = 20_000
_MATCHES_SHOWN = 5
_QUOTED_CHARS = 2000


async def missing_path(path: Path, context: ToolContext) -> ToolError:
    env = context.env
    found = await env.list_files(env.workdir, None, hides=context.hides, limit=_FILES_CONSIDERED)
    nearest = await in_thread(_nearest_paths, env.label(path), found.lines)
    advice = f"Did you mean {' or '.join(nearest)}?" if nearest else "Use list_files to find it."
    return ToolError(f"{env.label(path)} does not exist. {advice}")


def _nearest_paths(wanted: str, paths: list[str]) -> list[str]:
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2].casefold(), []).append(path)
    name = PurePosixPath(wanted).name.casefold()
    names = [name] if name in by_name else difflib.get_close_matches(name, by_name, n=3)
    candidates = [path for name in names for path in by_name[name]]
    return difflib.get_close_matches(wanted, candidates, n=3, cutoff=0)


def no_match(label: str, text: str, old: str) -> ToolError:
    lines = split_lines(displayable(plain(text)))
    wanted = split_lines(plain(old).strip("\n"))
    start = _nearest_line(lines, wanted)
    message = f"old_string is not in {label}, so nothing was written."
    if start is None:
        return ToolError(f"{message} Read the file, and copy the text exactly.")
    nearest = "".join(lines[start : start + len(wanted)])[:_QUOTED_CHARS].rstrip("\n")
    return ToolError(
        f"{message} The nearest text, at line {start + 1}, is below. "
        f"Copy it exactly, with its spaces and quote marks:\n{nearest}"
    )


def _nearest_line(lines: list[str], wanted: list[str]) -> int | None:
    loose, loose_wanted = [_loose(line) for line in lines], [_loose(line) for line in wanted]
    if not (anchor := max(loose_wanted, key=len, default="")):
        return None
    close = set(difflib.get_close_matches(anchor, set(loose), n=3, cutoff=0.5))
    offset = loose_wanted.index(anchor)
    starts = [max(i - offset, 0) for i, line in enumerate(loose) if line in close or anchor in line]

    def likeness(start: int) -> float:
        window = "".join(loose[start : start + len(wanted)])
        return difflib.SequenceMatcher(None, window, "".join(loose_wanted)).quick_ratio()

    return max(starts[:100], key=likeness, default=None)


def _loose(line: str) -> str:
    return re.sub(r"[\s'\"`\u2018\u2019\u201c\u201d]", "", line[:200])


def many_matches(label: str, text: str, offsets: list[int]) -> ToolError:
    lines = split_lines(text)
    numbers = (len(split_lines(text[: offset + 1])) for offset in offsets[:_MATCHES_SHOWN])
    shown = "\n".join(f"line {n}: {lines[n - 1].rstrip()[:200]}" for n in numbers)
    return ToolError(
        f"old_string matches {len(offsets)} places in {label}, so nothing was written. "
        f"Add neighbouring lines to pick one, or set replace_all.\n{shown}"
    )
