"""Finds the rules files: AGENTS.md, or else CLAUDE.md."""

import os
from collections.abc import Iterable
from pathlib import Path

from chimera_lsp._system.folders import config_folder
from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.changes import displayable, plain
from chimera_lsp._values.errors import ToolError
from chimera_lsp.agent._run import Run
from chimera_lsp.agent.prompt._system import rules_section
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.wire.types import Notice

_NAMES = ("agents.md", "claude.md")


class RulesFiles:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._checked: set[Path] = set()

    async def load_root(self) -> None:
        """Read the user's and the project's rules, which go into the system prompt."""
        run, rules = self._run, {}
        for folder in (config_folder(), *filter(run.is_inside, [run.home.workdir])):
            if found := await self._read(folder):
                rules[found[0]] = found[1]
        earlier, run.conversation.root_rules = run.conversation.root_rules, rules
        for path, text in rules.items():
            if earlier.get(path) != text:
                await run.emit(HookEvent.INSTRUCTIONS_LOADED, path=str(path))

    async def newly_touched(self, paths: Iterable[Path]) -> list[str]:
        """The rules of folders on the way to these paths that the model has not had yet."""
        run, sections = self._run, []
        workdir = run.env.workdir
        for path in paths:
            if path in self._checked or not path.is_relative_to(workdir):
                continue
            for folder in [*reversed(path.parents), path][len(workdir.parts) :]:
                if folder in self._checked:
                    continue
                self._checked.add(folder)
                found = await self._read(folder) if folder.is_dir() else None
                if found and run.conversation.nested_rules.get(str(found[0])) != found[1]:
                    run.conversation.add_nested_rules(*found)
                    sections.append(rules_section(*found))
                    await run.emit(HookEvent.INSTRUCTIONS_LOADED, path=str(found[0]))
        return sections

    async def _read(self, folder: Path) -> tuple[Path, str] | None:
        run = self._run
        if (path := await in_thread(_rules_file, folder)) is None:
            return None
        real = run.env.resolve(path)
        try:
            # A clone could link its rules file to one of the user's private files.
            if folder != config_folder() and (not run.is_inside(real) or run.hider()(real)):
                raise ToolError("It leads outside the workspace, or a rule hides it.")
            text = displayable(plain(await run.env.load(real) or "")).strip()
        except ToolError as error:
            run.send(Notice(f"{path} was not read. {error}", "warning"))
            return None
        if len(text) > (room := run.window):
            run.send(Notice(f"Only the first {room:,} characters of {path} fit.", "warning"))
        return (path, text[:room]) if text else None


def _rules_file(folder: Path) -> Path | None:
    try:
        names = sorted(name for name in os.listdir(folder) if name.lower() in _NAMES)
    except OSError:
        return None
    return folder / min(names, key=str.lower) if names else None
