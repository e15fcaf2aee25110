"""Puts the files that a prompt refers to in front of the model."""

import base64
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from chimera_lsp._values.changes import plain, split_lines
from chimera_lsp._values.errors import ArgumentError, ToolError
from chimera_lsp._values.markdown import fenced
from chimera_lsp.agent._run import Run
from chimera_lsp.agent.prompt._first_look import overview
from chimera_lsp.tools._files import excerpt
from chimera_lsp.wire.types import Notice

_MENTION = re.compile(r"""(?<![\w@])@(?:"([^"\n]+)"|(\S+))""")
_PUNCTUATION = ".,;:!?)]}'\"`"
# A list, because any ending would take in decorators such as @app.route.
_FILE_NAME = re.compile(
    r"[\w .+/-]+\.(?:c|cc|cpp|cs|css|csv|dart|el|ex|go|h|hpp|hs|html|java|js|json|jsx|kt|lua|md|ml"
    r"|nix|php|py|rb|rs|rst|scala|sh|sql|svelte|swift|toml|ts|tsx|txt|vue|xml|ya?ml|zig)(?::\d+)*",
    re.IGNORECASE,
)
_MOST_MISSES_NAMED = 10
_LINES_ABOVE_SELECTION = 30
_LEAST_ROOM = 500
_FOLDER_ENTRIES = 200


@dataclass(frozen=True, slots=True)
class Attachment:
    path: Path
    lines: tuple[int, int] | None = None
    """The first and last selected line, counted from 1."""
    text: str | None = None
    """The text of a buffer that has no file."""
    named: Path | None = field(default=None, compare=False)
    """The path before links were followed, since a rule may cover a link's name."""
    cursor: tuple[int, int] | None = None
    """The line and column, counted from 1."""
    image: bytes | None = None
    """A pasted image, for which `path` is only a name."""

    @classmethod
    def of_image(cls, data: str) -> Self:
        """From base64. The kind of image is read from its bytes when it is attached."""
        try:
            return cls(Path("image"), image=base64.b64decode("".join(data.split()), validate=True))
        except ValueError:
            raise ArgumentError("An image's 'data' must be base64.") from None


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    attachments: tuple[Attachment, ...] = ()
    expansion: str | None = None
    """What the model gets in place of `text`, such as the body of a /command."""

    @property
    def body(self) -> str:
        return self.text if self.expansion is None else self.expansion


async def attach(prompt: Prompt, run: Run) -> tuple[list[str], list[Path]]:
    """The sections that go before the prompt, and the files that they show."""
    wanted = list(dict.fromkeys(prompt.attachments))
    given = {attachment.path for attachment in wanted}
    wanted += [each for each in _mentioned(prompt.body, run) if each.path not in given]
    sections, paths, hides = [], [], run.hider()
    for attachment in wanted:
        room = max(_LEAST_ROOM, min(run.output_chars, run.window // len(wanted)))
        try:
            if hides(attachment.path) or (attachment.named and hides(attachment.named)):
                raise ToolError("A permission rule covers it.")
            sections.append(await _section(attachment, run, room))
            paths.append(attachment.path)
            if _is_in_the_original_folder(attachment.path, run):
                twin = attachment.path.relative_to(run.home.workdir).as_posix()
                sections.append(f"[That is the original folder's. In this worktree, use {twin}.]")
        except ToolError as error:
            label = run.env.label(attachment.path)
            run.send(Notice(f"{label} was not attached. {error}", "warning"))
    if not run.conversation.requests:
        unasked = await overview(prompt.body, run, {attachment.path for attachment in wanted})
        sections, paths = unasked.sections + sections, unasked.paths + paths
    return sections, paths


def _is_in_the_original_folder(path: Path, run: Run) -> bool:
    """The editor goes on attaching its own files while the session works in a worktree."""
    return path.is_relative_to(run.home.workdir) and not path.is_relative_to(run.env.workdir)


def _mentioned(text: str, run: Run) -> list[Attachment]:
    """Files named by @path. One outside the workspace is left for the model to ask for."""
    found, unsaved = [], run.env.unsaved_texts()
    missed: dict[str, None] = {}
    for mention in _MENTION.finditer(text):
        quoted, bare = mention.groups("")
        for name in filter(None, (quoted or bare, bare.rstrip(_PUNCTUATION))):
            path = run.env.resolve(name.replace("\0", ""))
            if run.is_inside(path) and (os.path.exists(path) or path in unsaved):
                found.append(Attachment(path, named=Path(os.path.normpath(run.env.workdir / name))))
                break
        else:
            # After a quote or a slash, it is part of an import or an address.
            begins_word = not text[max(mention.start() - 1, 0) : mention.start()].strip(" \t\r\n(")
            name = quoted or bare.rstrip(_PUNCTUATION)
            if begins_word and _looks_like_a_path(name, run.env.workdir):
                missed[name] = None
    if missed:
        names, folder = ", ".join(list(missed)[:_MOST_MISSES_NAMED]), run.env.workdir
        run.send(Notice(f"Not attached: {names}. There is no such file in {folder}.", "warning"))
    return list(dict.fromkeys(found))


def _looks_like_a_path(name: str, folder: Path) -> bool:
    first, slash, _ = name.partition("/")
    if not first:
        # Bundlers write @/lib for a project's own source.
        return len(name) > 1 and os.path.exists(name)
    if slash and (first == "~" or os.path.isdir(folder / first)):
        return True
    is_npm_scope = os.path.isdir(folder / "node_modules" / f"@{first}")
    return _FILE_NAME.fullmatch(name) is not None and not is_npm_scope


async def _section(attachment: Attachment, run: Run, room: int) -> str:
    env, path = run.env, attachment.path
    label = env.label(path)
    if attachment.text is None and path.is_dir():
        listing = await env.list_files(path, None, hides=run.hider(), limit=_FOLDER_ENTRIES)
        names = "\n".join(listing.lines)[:room]
        return f"{'Some files' if listing.truncated else 'Files'} in {label}:\n{fenced(names)}"
    text = await env.load(path) if attachment.text is None else attachment.text
    if text is None:
        raise ToolError("It does not exist.")
    run.conversation.seen.mark_seen(path, text)
    if attachment.lines is None:
        return f"File {label}:\n{fenced(excerpt(text, 1, None, room))}"
    first, last = attachment.lines
    selected = "".join(split_lines(plain(text))[first - 1 : last])[: room // 2]
    room -= len(selected)
    start = 1 if len(text) <= room else max(1, first - _LINES_ABOVE_SELECTION)
    return (
        f"File {label}:\n{fenced(excerpt(text, start, None, room))}\n"
        f"The user selected lines {first}-{last}:\n{fenced(selected)}"
    )
