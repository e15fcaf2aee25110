"""One workspace folder: its settings, trust and plugins, kept equal to what is on disk."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio

from chimera_lsp._system.folders import PROJECT_FOLDER, config_folder, stamp
from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.errors import ChimeraError, describe
from chimera_lsp.agent._run import Setup, emit_and_show
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.host._front import Services
from chimera_lsp.host._settings import LIVE_CHOICES, OwnSettings
from chimera_lsp.host.projects._assembly import Assembly, checked
from chimera_lsp.host.projects._project_files import ProjectFiles
from chimera_lsp.host.projects._trust import Trust
from chimera_lsp.host.projects._trust_question import TrustQuestion
from chimera_lsp.host.sessions._wire import FrontWire
from chimera_lsp.plugins._watcher import PluginWatcher
from chimera_lsp.sessions._store import SessionStore
from chimera_lsp.settings._layers import CONFIG_FILE, Layer, Problem, merge, user_layer
from chimera_lsp.settings._schema import Settings
from chimera_lsp.wire.types import Notice

T = TypeVar("T")

_POLL_SECONDS = 0.5


class Project:
    def __init__(
        self, root: Path, services: Services, on_change: Callable[["Project", set[str]], None]
    ) -> None:
        """`on_change` follows each reload, with the keys that some layer has changed."""
        front = services.front
        self.root = root
        self.env = front.backend(root)
        self.sessions = SessionStore(root)
        self.wire = FrontWire(services, None, self.env.label)
        self.trust = Trust(root)
        self._is_workspace_folder = root in front.folders
        workspace = tuple(dict.fromkeys([root, *front.folders])) if root in front.folders else ()
        self.assembly = Assembly(root, workspace, front.tools(), self._warn)
        self.watcher = PluginWatcher(self.assembly.plugins)
        self.blockers: list[Problem] = []
        """Mistakes in a layer that has had no good version, whose guards are therefore unknown."""
        self._services = services
        self._on_change = on_change
        self._question = TrustQuestion(
            services.requests, self.trust, self.decide_trust, self.env.is_open
        )
        self._config_file = config_folder() / CONFIG_FILE
        self._user_plugins = config_folder() / "plugins"
        self._project_plugins = root / PROJECT_FOLDER / "plugins"
        self._last_good: dict[Path | str, Settings] = {}
        self._problems: list[Problem] = []
        self._reported: set[Problem] = set()
        self._stamps: object = None
        self._lock = asyncio.Lock()

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self.assembly.mcp.run)
            await self.refresh()
            self.announce(HookEvent.SETUP)
            while True:
                await anyio.sleep(_POLL_SECONDS)
                await self.refresh()
                self._question.update()

    async def setup(self, own: OwnSettings) -> Setup:
        """Waits out any reload, so that no call runs in a gap between two versions."""
        while True:
            await self.refresh()
            if self.blockers:
                raise ChimeraError("\n".join(map(str, self.blockers)))
            settings = own.over(self.assembly.settings)
            provider = await self.assembly.providers.get(settings)
            # Making a provider takes time, in which a stricter rule or mode may have come.
            if own.over(self.assembly.settings) is settings:
                return self.assembly.setup(settings, provider)

    async def refresh(self) -> None:
        if self._lock.locked() or self._is_stale():
            await self._services.tasks.run(self._update, cancellable=False)

    async def change_plugins(self, change: Callable[[], T]) -> T:
        """Load, unload or reload, with tool calls held meanwhile."""

        async def locked() -> T:
            await self._update()
            async with self._lock:
                try:
                    return await in_thread(change)
                finally:
                    self._report()

        return await self._services.tasks.run(locked, cancellable=False)

    def decide_trust(self, files: ProjectFiles, trusted: bool) -> None:
        self.trust.decide(files, trusted)
        self._stamps = ()
        self._services.tasks.start(self.refresh)

    def announce(self, event: HookEvent, **fields: Any) -> None:
        """Fire an event that belongs to no turn, and do not wait for its hooks."""
        self._services.tasks.start(lambda: self.emit(event, **fields))

    async def emit(self, event: HookEvent, **fields: Any) -> None:
        hooks = self.assembly.hooks
        await emit_and_show(hooks, self.wire.send, event, cwd=str(self.root), **fields)

    def _warn(self, text: str) -> None:
        self.wire.send(Notice(text, "warning"))

    def _current_stamps(self) -> object:
        trust = self.trust.stamps() if self._is_workspace_folder else None
        return stamp(self._config_file), trust, self._services.settings.layers

    def _plugin_folders(self) -> tuple[list[Path], list[Path]]:
        """All that are in use, and those of them that are held at their trusted version."""
        project = [self._project_plugins] if self.trust.accepted else []
        return [self._user_plugins, *project], [] if self.trust.decision else project

    def _is_stale(self) -> bool:
        is_same = self._stamps == self._current_stamps()
        return not is_same or self.watcher.changed(*self._plugin_folders())

    async def _update(self) -> None:
        async with self._lock:
            if not self._is_stale():
                return
            is_first, before = self._stamps is None, self.assembly.settings
            earlier_layers = dict(self._last_good)
            self._stamps = self._current_stamps()
            layers, self._problems = await in_thread(self._read_files)
            settings = self._merged([*layers, *self._services.settings.layers])
            self.assembly.apply(settings)
            if not is_first:
                self._on_change(self, _changed_keys(earlier_layers, self._last_good))
            accepted = self.trust.accepted
            trusted = {self._project_plugins: accepted.contents if accepted else {}}
            await in_thread(self.watcher.sync, *self._plugin_folders(), trusted)
            self._report()
            self._question.update()
        changed = [name for name, value in settings if value != getattr(before, name)]
        if changed and not is_first:
            self.announce(HookEvent.CONFIG_CHANGE, changed=changed)
        self._on_change(self, set())

    def _read_files(self) -> tuple[list[Layer], list[Problem]]:
        problems = []
        if self._is_workspace_folder:
            try:
                self.trust.check()
            except (ChimeraError, OSError) as error:
                problems.append(Problem("Project trust", describe(error)))
        return list(filter(None, [checked(user_layer()), self.trust.layer])), problems

    def _merged(self, layers: list[Layer]) -> Settings:
        """A layer with a mistake in it stays at its last good version."""
        self.blockers = []
        for layer in layers:
            self._problems += layer.problems
            if not layer.problems:
                self._last_good[layer.source] = layer.settings
            elif self._last_good.get(layer.source, Settings()) == Settings():
                self.blockers += layer.problems
        return merge(self._last_good.get(layer.source, Settings()) for layer in layers)

    def _report(self) -> None:
        """Show each problem at its line, and say each new one once."""
        problems = self._problems + [
            Problem(error.path or f"The plugin {name}", str(error), error.line)
            for name, error in self.watcher.errors.items()
        ]
        for problem in problems:
            if problem not in self._reported:
                is_located = str(problem.source) in problem.message
                self.wire.send(Notice(problem.message if is_located else str(problem), "error"))
        self._reported = set(problems)
        self._services.front.show_problems(self, problems)


def _changed_keys(old: dict[Path | str, Settings], new: dict[Path | str, Settings]) -> set[str]:
    def named(settings: Settings) -> dict[str, object]:
        return {key: getattr(settings, key) for key in settings.model_fields_set}

    # The live choices tell the sessions themselves, at once and whether or not a value changes.
    sources = [source for source in new if source != LIVE_CHOICES]
    pairs = [(named(old.get(source, Settings())), named(new[source])) for source in sources]
    return {key for was, now in pairs for key in {*was, *now} if was.get(key) != now.get(key)}
