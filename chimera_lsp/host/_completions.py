"""Completes an @path or a /command in a prompt."""

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.errors import ArgumentError
from chimera_lsp.host.projects._project import Project
from chimera_lsp.host.slash._commands import slash_commands

_MOST_COMPLETIONS = 50
_FILES_COMPLETED_FROM = 50_000


async def completions(project: Project, prefix: str) -> list[dict[str, str]]:
    sigil, typed = prefix[:1], prefix[1:].casefold()
    if sigil == "/":
        commands = await slash_commands(project)
        names = _best_matches(typed, list(commands))
        return [{"text": f"/{name}", "detail": commands[name].description} for name in names]
    if sigil != "@":
        raise ArgumentError("'prefix' must begin with @ or /.")
    found = await project.env.list_files(
        project.root, None, hides=lambda path: False, limit=_FILES_COMPLETED_FROM
    )
    paths = await in_thread(_best_matches, typed.strip('"'), found.lines)
    return [{"text": f'@"{path}"' if " " in path else f"@{path}", "detail": ""} for path in paths]


def _best_matches(typed: str, names: list[str]) -> list[str]:
    def rank(name: str) -> tuple[bool, bool, int]:
        folded = name.casefold()
        base = folded.rpartition("/")[2]
        return not folded.startswith(typed), not base.startswith(typed), len(name)

    matches = (name for name in names if typed in name.casefold())
    return sorted(matches, key=rank)[:_MOST_COMPLETIONS]
