"""The projects of one workspace, one for each folder that it has had."""

from collections.abc import Callable
from pathlib import Path

from chimera_lsp._values.changes import Save
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.host._front import Services
from chimera_lsp.host.projects._project import Project
from chimera_lsp.host.projects._reports import Reports


class Projects:
    def __init__(self, services: Services, on_change: Callable[[Project, set[str]], None]) -> None:
        self._services = services
        self._on_change = on_change
        self.by_root: dict[Path, Project] = {}
        self._reports = Reports(services.front)

    def holding(self, path: Path | None) -> Project:
        """The innermost workspace folder that holds the path, or else the first."""
        folders = self._services.front.folders
        holding = [folder for folder in folders if path and path.is_relative_to(folder)]
        root = max(holding, key=lambda f: len(f.parts)) if holding else (*folders, Path.cwd())[0]
        if root not in self.by_root:
            project = Project(root, self._services, self._on_change, self.by_root, self._reports)
            self.by_root[root] = project
            self._services.tasks.start(project.run)
        return self.by_root[root]

    def in_workspace(self) -> list[Project]:
        folders: list[Path | None] = [*self._services.front.folders]
        return [self.holding(folder) for folder in folders or [None]]

    def folders_changed(self) -> None:
        """A folder's guards protect it from every session, so its trust is asked as it joins."""
        self.in_workspace()
        for project in self.by_root.values():
            self._services.tasks.start(project.refresh)

    def saved(self, save: Save) -> None:
        for project in self.by_root.values():
            project.trust.note_save(save)
        self._services.tasks.start(self._announce_save, save)

    async def _announce_save(self, save: Save) -> None:
        project = self.holding(save.path)
        await project.refresh()
        if save.by_user:
            await project.emit(HookEvent.FILE_CHANGED, path=str(save.path), source="editor")
