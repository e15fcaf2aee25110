"""The tools that read and change files."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from chimera_lsp._system.secrets import REDACTED, redact
from chimera_lsp._system.threads import in_thread
from chimera_lsp._values import limits
from chimera_lsp._values.changes import FileChange, plain, split_lines
from chimera_lsp._values.errors import ToolError
from chimera_lsp.tools import _near_misses, _text
from chimera_lsp.tools._action import Action
from chimera_lsp.tools._context import ToolContext
from chimera_lsp.tools._tool import Arguments, define_tool

_ROOM_FOR_NOTE = 200


class _Path(Arguments):
    path: str = Field(min_length=1)


class _Read(_Path):
    offset: int | None = Field(default=None, ge=0, description="First line, from 1")
    limit: int | None = Field(default=None, ge=1, description="Number of lines")


class _Write(_Path):
    content: str


class _Edit(_Path):
    old_string: str = Field(description="Exact text now in the file")
    new_string: str
    replace_all: bool = False


def excerpt(text: str, first: int, count: int | None, max_chars: int) -> str:
    """Lines from `first` (counted from 1) that fit, and a note if that is not the whole file."""
    text = plain(text)
    if first == 1 and count is None and len(text) <= max_chars:
        return text or "(The file is empty.)"
    lines = split_lines(text)
    if first > max(len(lines), 1):
        raise ToolError(f"The file has only {len(lines)} lines.")
    wanted = "".join(lines[first - 1 :][:count])
    shown, cut = wanted[: max_chars - _ROOM_FOR_NOTE], ""
    if len(shown) < len(wanted):
        if "\n" in shown:
            shown = shown[: shown.rindex("\n") + 1]
        else:
            cut = " The line is too long, and was cut."
    last = first - 1 + len(split_lines(shown))
    onward = f" Read on with offset={last + 1}." if last < len(lines) else ""
    return shown.removesuffix("\n") + f"\n[Lines {first}-{last} of {len(lines)}.{cut}{onward}]"


@define_tool("read_file", "Read a text file.", _Read, read_only=True)
async def read_file(arguments: _Read, context: ToolContext) -> Action:
    path = context.env.resolve(arguments.path)

    async def run() -> str:
        text = await context.env.load(path)
        if text is None:
            raise await _near_misses.missing_path(path, context)
        context.workbench.mark_seen(path, text)
        return excerpt(text, arguments.offset or 1, arguments.limit, context.output_chars)

    return Action("read", run, (path,))


@define_tool("write_file", "Create a file, or replace all of its text.", _Write)
async def write_file(arguments: _Write, context: ToolContext) -> Action:
    path = context.env.resolve(arguments.path)
    is_unsaved = await context.env.is_unsaved(path)

    def rewrite(text: str | None) -> str:
        if text is not None and context.workbench.changed_since_seen(path, text):
            raise ToolError(
                f"{context.env.label(path)} has changed since you read it, so nothing was "
                "written. Read it again first."
            )
        if text and REDACTED in arguments.content and redact(text) != text:
            raise ToolError(
                f"{REDACTED} stands for a key that this would destroy. Use edit_file around it."
            )
        return _text.replace_whole(text, arguments.content)

    action = await _prepare_change(path, context, rewrite, must_exist=False)
    replaces_text = action.change and (action.change.before or "").strip()
    if is_unsaved and replaces_text and not context.workbench.has_seen(path):
        refusal = (
            f"{context.env.label(path)} holds unsaved text that you have not read, so "
            "nothing was written. Read it first."
        )
        return replace(action, refusal_if_unasked=refusal)
    return action


@define_tool("edit_file", "Replace old_string with new_string in a file.", _Edit)
async def edit_file(arguments: _Edit, context: ToolContext) -> Action:
    path = context.env.resolve(arguments.path)
    label = context.env.label(path)

    def rewrite(text: str | None) -> str:
        assert text is not None
        if not plain(arguments.old_string):
            if plain(text).strip():
                raise ToolError("old_string is empty. Give the text to replace, or use write_file.")
            return _text.replace_whole(text, arguments.new_string)
        pattern = _text.pattern_for(arguments.old_string)
        # A lookahead, so that overlapping matches count as ambiguous too.
        offsets = [match.start() for match in re.finditer(f"(?={pattern.pattern})", text)]
        if not offsets:
            raise _near_misses.no_match(label, text, arguments.old_string)
        if len(offsets) > 1 and not arguments.replace_all:
            raise _near_misses.many_matches(label, text, offsets)
        edited = _text.replace_matches(text, pattern, arguments.new_string)
        if edited == text:
            raise ToolError("new_string is the same as old_string, so nothing would change.")
        return edited

    return await _prepare_change(path, context, rewrite)


@define_tool("delete_file", "Delete a text file.", _Path)
async def delete_file(arguments: _Path, context: ToolContext) -> Action:
    path = context.env.resolve(arguments.path)
    if os.path.islink(context.env.workdir / os.path.expanduser(arguments.path)):
        raise ToolError(f"{arguments.path} is a link. Remove it with bash, to keep its target.")
    return await _prepare_change(path, context, lambda text: None)


async def _prepare_change(
    path: Path,
    context: ToolContext,
    rewrite: Callable[[str | None], str | None],
    *,
    must_exist: bool = True,
) -> Action:
    def build(before: str | None) -> FileChange:
        change = FileChange(path, before, rewrite(before))
        if len(change.after or "") > limits.FILE_BYTES:
            raise ToolError(f"A file may hold at most {limits.FILE_BYTES // limits.MIB} MiB.")
        _ = change.hunks  # Worked out here, off the event loop.
        return change

    try:
        before = await context.env.load(path)
        if before is None and must_exist:
            # Names only files in the working folder, so there is nothing to ask about.
            missing = await _near_misses.missing_path(path, context)
            return Action("free", _failing(missing))
        change = await in_thread(build, before)
    except ToolError as error:
        # The message quotes the file, so it is judged as a read of it.
        return Action("read", _failing(error), (path,))
    if change.before == change.after:
        return Action("read", _already_there, (path,))
    return Action("edit", paths=(path,), change=change)


def _failing(error: ToolError) -> Callable[[], Awaitable[str]]:
    async def run() -> str:
        raise error

    return run


async def _already_there() -> str:
    return "The file already holds this text. Nothing has changed: a fix needs different text."
