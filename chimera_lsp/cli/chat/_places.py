"""Opens the files that the conversation names in the user's editor."""

import os
import shlex
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from prompt_toolkit.application import run_in_terminal

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp.cli.client._connection import Json

# The rest take +LINE before the path.
_BEFORE_PATH_AND_LINE = {
    **dict.fromkeys(("code", "codium", "cursor"), ("--goto",)),
    **dict.fromkeys(("subl", "zed"), ()),
}


def path_of(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path, errors="surrogateescape"))


async def open_in_editor(place: Json) -> None:
    path, line = path_of(place["uri"]), (place["line"] or 0) + 1
    try:
        command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        flags = _BEFORE_PATH_AND_LINE.get(Path(command[0]).name)
        command += [f"+{line}", str(path)] if flags is None else [*flags, f"{path}:{line}"]
        await run_in_terminal(lambda: subprocess.call(command), in_executor=True)
    except (OSError, ValueError, IndexError) as error:
        raise ChimeraError(f"Your editor did not start: {error}. Set EDITOR.") from None
