"""The running agent: its projects and sessions, and their way in and out."""

import contextlib
from pathlib import Path

import anyio
from lsprotocol import types

from chimera_lsp._errors import ArgumentError, ChimeraError
from chimera_lsp._threads import in_thread
from chimera_lsp.hooks.emitter import HookEmitter, set_global_emitter
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.server._actions import Action, lines_of
from chimera_lsp.server._attention import Attention
from chimera_lsp.server._client import Client, path_of
from chimera_lsp.server._documents import Documents, Save
from chimera_lsp.server._editor import Editor
from chimera_lsp.server._editor_settings import EditorSettings
from chimera_lsp.server._findings import Findings
from chimera_lsp.server._plain_editor import PlainEditor
from chimera_lsp.server._plans import Plans
from chimera_lsp.server._progress import token_of
from chimera_lsp.server._project import Project
from chimera_lsp.server._session import Job, Session
from chimera_lsp.server._status import Status
from chimera_lsp.sessions._store import StoredSession

_SECONDS_PER_CLOSING_STAGE = 1


class Host:
    def __init__(self, client: Client, documents: Documents, attention: Attention) -> None:
        self.editor = Editor(client, documents)
        self.plain = PlainEditor(self.editor, attention)
        self.settings = EditorSettings(self.editor)
        self.plans = Plans(self.editor, self.settings)
        self.findings = Findings(self.editor)
        self.sessions: dict[str, Session] = {}
        self.current: Session | None = None
        """The session last used."""
        self.status = Status(self.editor, lambda: (self.project, self.current), self.sessions)
        self._projects: dict[Path, Project] = {}
        self._is_stopping = False

    async def start(self) -> None:
        set_global_emitter(HookEmitter())
        await self.editor.start()
        await self.settings.start()
        self.editor.documents.on_save.append(self._saved)
        self.project_for(None)

    async def stop(self) -> None:
        """Each stage has a time limit, because user code runs in all of them."""
        if self._is_stopping:
            return
        self._is_stopping = True
        self.plain.pages.close()
        with anyio.move_on_after(_SECONDS_PER_CLOSING_STAGE):
            for job in [job for s in self.sessions.values() if s.cancel() for job in s.jobs]:
                await job.done.wait()
        with anyio.move_on_after(_SECONDS_PER_CLOSING_STAGE):
            for session in list(self.sessions.values()):
                await session.end("shutdown")
        with anyio.move_on_after(_SECONDS_PER_CLOSING_STAGE):
            await self.editor.tasks.close()
            for plugins in [project.assembly.plugins for project in self._projects.values()]:
                for name in plugins.plugins:
                    with contextlib.suppress(ChimeraError):
                        await in_thread(plugins.unload, name)

    @property
    def project(self) -> Project:
        return self.current.project if self.current else self.project_for(None)

    def project_for(self, path: Path | None) -> Project:
        """The innermost workspace folder that holds the path, or else the first."""
        folders = self.editor.client.folders
        holding = [folder for folder in folders if path and path.is_relative_to(folder)]
        root = max(holding, key=lambda f: len(f.parts)) if holding else (*folders, Path.cwd())[0]
        if root not in self._projects:
            project = Project(root, self.editor, self.settings, self.status.settings_changed)
            self._projects[root] = project
            self.editor.tasks.start(project.run)
        return self._projects[root]

    def every_project(self) -> list[Project]:
        folders: list[Path | None] = [*self.editor.client.folders]
        return [self.project_for(folder) for folder in folders or [None]]

    def new_session(self, near: Path | None = None) -> Session:
        project = self.project_for(near)
        return self._adopt(project.sessions.create(), project)

    def find_session(self, session_id: str) -> Session:
        if session_id in self.sessions:
            return self.sessions[session_id]
        for project in self.every_project():
            if stored := project.sessions.find(session_id):
                return self._adopt(stored, project)
        raise ArgumentError(f"'sessionId': this project has no session '{session_id}'.")

    def use_session(self, session_id: str | None, near: Path | None = None) -> Session:
        """The named session, the one last used, or a new one. It becomes the one last used."""
        session = self.find_session(session_id) if session_id else self.current
        session = session or self.new_session(near)
        is_blank = not session.jobs and not session.stored.exists
        if is_blank and near and (project := self.project_for(near)) is not session.project:
            # A session's first prompt decides its folder, and there it stays.
            session = self._adopt(project.sessions.create(session.id), project)
        self.current = session
        return session

    async def earlier_session(self, session_id: str | None) -> Session:
        """Like `use_session`, but with none used yet, the newest stored one."""
        if not session_id and self.current is None:
            stored = await in_thread(self.project.sessions.list)
            session_id = stored[0].session_id if stored else None
        return self.find_session(session_id) if session_id else self.use_session(None)

    def switch_to(self, session: Session) -> None:
        left, self.current = self.current, session
        if left and left is not session and not left.jobs:
            self.plans.withdraw(left)
            self.editor.tasks.start(left.end, "switched")
        self.status.publish()

    def code_actions(self, params: types.CodeActionParams) -> list[Action]:
        lines = lines_of(params.range)
        fixes = self.findings.code_actions(params.text_document.uri, lines[0], lines[-1])
        return self.plain.code_actions(params, fixes)

    def configuration_changed(self, params: types.DidChangeConfigurationParams) -> None:
        self.settings.changed(params)

    def folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        client = self.editor.client
        removed = {path_of(folder.uri) for folder in params.event.removed}
        added = filter(None, (path_of(folder.uri) for folder in params.event.added))
        kept = [folder for folder in client.folders if folder not in removed]
        client.folders = list(dict.fromkeys([*kept, *added]))

    def progress_cancelled(self, params: types.WorkDoneProgressCancelParams) -> None:
        for session in self.sessions.values():
            for job in session.jobs:
                if token_of(job.end.turn_id) == params.token:
                    job.cancel()

    def _adopt(self, stored: StoredSession, project: Project) -> Session:
        session = self.sessions[stored.id] = Session(stored, project, self.editor, self._follow)
        return session

    def _follow(self, session: Session, job: Job) -> None:
        self.plans.follow(session, job)
        self.plain.replies.follow(session, job, session is self.current)
        self.status.publish()
        if job.done.is_set() and not any(each.jobs for each in self.sessions.values()):
            assembly = session.project.assembly
            if job.end.status == "failed":
                assembly.forget_provider()
            self.editor.tasks.start(assembly.close_retired_providers)

    def _saved(self, save: Save) -> None:
        for project in self._projects.values():
            project.trust.note_save(save)
        self.editor.tasks.start(self._announce_save, save)

    async def _announce_save(self, save: Save) -> None:
        project = self.project_for(save.path)
        await project.refresh()
        if save.by_user:
            await project.emit(HookEvent.FILE_CHANGED, path=str(save.path), source="editor")
