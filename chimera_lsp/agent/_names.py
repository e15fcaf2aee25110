"""Finds where names are defined and used, by patterns that hold in most languages."""

import re
from collections.abc import Iterable
from contextlib import suppress

import anyio

from chimera_lsp._changes import FileChange, plain
from chimera_lsp._errors import ToolError
from chimera_lsp._threads import in_thread
from chimera_lsp.agent._run import Run
from chimera_lsp.hooks.events import HookEvent

SECONDS = 3
"""How long a look that nobody asked for may take."""

_MOST_MATCHES = 200
_USES_SHOWN = 5
_DEFINES = (
    r"^(?:[ \t]*(?:(?:export|default|pub|public|local|async) )*"
    r"(?:def|class|function|func|fn|struct|enum|interface|trait) ({names})\b"
    r"|(?:export )?(?:const )?({names}) ?=)"
)
_ANY_DEFINITION = re.compile(_DEFINES.format(names=r"[A-Za-z_]\w+"), re.MULTILINE | re.ASCII)


def may_look(run: Run) -> bool:
    """A read that nobody asked for must not get round a missing tool or a guarding hook."""
    return (
        {"read_file", "list_files", "search"} <= run.setup.tools.keys()
        and not run.setup.hooks._has_subscribers(HookEvent.PRE_TOOL_USE)
        and run.is_inside(run.env.workdir)
    )


def defined_in(text: str) -> set[str]:
    return {match[1] or match[2] for match in _ANY_DEFINITION.finditer(text)}


async def definitions(names: Iterable[str], run: Run) -> list[tuple[str, str]]:
    """Each match's file and line."""
    return await _matches(_DEFINES.format(names="|".join(names)), run)


async def uses(names: Iterable[str], run: Run) -> list[tuple[str, str]]:
    return await _matches(rf"\b(?:{'|'.join(names)})\b", run)


async def _matches(pattern: str, run: Run) -> list[tuple[str, str]]:
    found = await run.env._search(
        pattern, run.env.workdir, None, hides=run.hider(), limit=_MOST_MATCHES
    )
    matches = (re.match(r"(.+?):\d+:(.*)", line) for line in found.lines)
    return [(match[1], match[2]) for match in matches if match and not is_dotted(match[1])]


def is_dotted(label: str) -> bool:
    """Such files often hold keys."""
    return "/." in f"/{label}"


class LooseEnds:
    """Tells the model of names that are still used, though its changes left them undefined."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._reported: set[str] = set()

    async def after(self, change: FileChange) -> list[str]:
        run = self._run
        if not (may_look(run) and (gone := await in_thread(self._at_stake, change))):
            return []
        with anyio.move_on_after(SECONDS), suppress(ToolError):
            for _, line in await definitions(gone, run):
                gone -= defined_in(line)
            if gone and (left := await uses(gone, run)):
                self._reported |= gone
                lines = "\n".join(f"{label}: {line.strip()}" for label, line in left[:_USES_SHOWN])
                return [
                    f"{', '.join(sorted(gone))} is no longer defined, but these lines still have "
                    f"that name. Update those that need it with a tool call:\n{lines}"
                ]
        return []

    def _at_stake(self, change: FileChange) -> set[str]:
        before, after = plain(change.before or ""), plain(change.after or "")
        half_done = {name for name in self._reported if before.count(name) > after.count(name)}
        return (defined_in(before) - defined_in(after)) | half_done
