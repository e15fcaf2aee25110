"""Prompts that are kept as Markdown files."""

import codecs
import contextlib
import re
import shlex
from pathlib import Path

from chimera_lsp._system.folders import config_folder
from chimera_lsp._values import limits
from chimera_lsp._values.changes import plain
from chimera_lsp.host.slash._command import SlashCommand

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^description[ \t]*:[ \t]*(\S.*)", re.MULTILINE | re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\$ARGUMENTS\[(\d{1,9})\]|\$ARGUMENTS|(?<!\\)\$(\d)(?!\d)|\\(\$\d)")


def expand(body: str, arguments: str, positional: bool = False) -> str:
    """A prompt with its arguments filled in, or else added at its end."""
    if not positional:
        body = body if "$ARGUMENTS" in body else f"{body}\n\n$ARGUMENTS"
        return body.replace("$ARGUMENTS", arguments).strip()
    try:
        words = shlex.split(arguments)
    except ValueError:  # An apostrophe, most likely.
        words = arguments.split()

    def value(found: re.Match[str]) -> str:
        if index := found[1] or found[2]:
            return words[int(index)] if int(index) < len(words) else found[0]
        return found[3] or arguments

    if all(found[3] for found in _PLACEHOLDER.finditer(body)):
        body += "\n\n$ARGUMENTS"
    return _PLACEHOLDER.sub(value, body).strip()


def user_prompts() -> dict[Path, bytes]:
    files = {}
    for path in sorted((config_folder() / "commands").rglob("*.[mM][dD]")):
        with contextlib.suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    files[path] = file.read(limits.PROMPT_CHARS + 1)
    return files


def from_markdown(path: Path, content: bytes) -> SlashCommand:
    if len(content) > limits.PROMPT_CHARS:
        return _unusable(f"{path} is over the limit of {limits.PROMPT_CHARS:,} bytes.")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = plain(content.decode("utf-16" if is_wide else "utf-8")).strip()
    except UnicodeDecodeError:
        return _unusable(f"{path} is not UTF-8 text. Save it as UTF-8.")
    header = _FRONT_MATTER.match(text)
    body = text[header.end() :].strip() if header else text
    if not body:
        return _unusable(f"{path} holds no prompt.")
    described = _DESCRIPTION.search(header[1]) if header else None
    description = described[1].strip().strip("\"'") if described else body.partition("\n")[0]
    return SlashCommand(description, body)


def _unusable(problem: str) -> SlashCommand:
    return SlashCommand(problem, "", problem)
