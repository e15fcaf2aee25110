"""Prompts that are kept as Markdown files."""

import codecs
import contextlib
import re
from pathlib import Path

from chimera_lsp._system.folders import config_folder
from chimera_lsp._values import limits
from chimera_lsp._values.changes import plain
from chimera_lsp.host.slash._command import SlashCommand

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^description[ \t]*:[ \t]*(\S.*)", re.MULTILINE | re.IGNORECASE)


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
