"""A session in this server: its conversation, and the one thing that it is doing."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio

from chimera_lsp._errors import ChimeraError
from chimera_lsp._threads import in_thread
from chimera_lsp.agent._attachments import Prompt
from chimera_lsp.agent._compaction import compact
from chimera_lsp.agent._conversation import Conversation
from chimera_lsp.agent._run import Run, Setup
from chimera_lsp.agent._turn import AgentResult, Turn
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.server._bridge import EditorWire
from chimera_lsp.server._editor import Editor
from chimera_lsp.server._progress import Progress
from chimera_lsp.server._project import Project
from chimera_lsp.sessions._format import Record
from chimera_lsp.sessions._log import damaged
from chimera_lsp.sessions._store import StoredSession
from chimera_lsp.sessions._undo import Undone
from chimera_lsp.wire.types import TurnEnd


@dataclass(eq=False)
class Job:
    """What the editor sees as a turn: a real one, or a plugin's /command."""

    end: TurnEnd
    """Final once `done` is set."""
    cancel: Callable[[], None]
    done: asyncio.Event = field(default_factory=asyncio.Event)
    result: AgentResult | None = None
    is_awaited: bool = False

    async def wait(self) -> None:
        """A waiter that is cancelled cancels the job."""
        self.is_awaited = True
        try:
            await self.done.wait()
        finally:
            if not self.done.is_set():
                self.cancel()


class Session:
    def __init__(
        self,
        stored: StoredSession,
        project: Project,
        editor: Editor,
        on_job: Callable[["Session", Job], None],
    ) -> None:
        """`on_job` is called when a job begins, and when it is done."""
        self.id = stored.id
        self.stored = stored
        self.project = project
        self.wire = EditorWire(editor, self.id, project.root)
        self.conversation = Conversation(self.id, stored.append)
        self.jobs: list[Job] = []
        self._editor = editor
        self._on_job = on_job
        self._latest: tuple[Turn, Job] | None = None
        self._busy = asyncio.Lock()
        self._is_locked = False
        self._compactions: set[anyio.CancelScope] = set()
        self._model: object = None

    def submit(
        self, prompt: Prompt, current_setup: Callable[[], Awaitable[Setup]] | None = None
    ) -> Job:
        """Join the running turn, or else begin one."""
        if self._latest and self._latest[0].join(prompt):
            if self._is_locked:
                # If nothing can be stored, the turn says so itself.
                with suppress(ChimeraError):
                    self.conversation.note_queued(prompt.text)
            return self._latest[1]
        run = self._new_run(current_setup)
        turn = Turn(run, prompt)
        job = Job(turn.end, turn.cancel)
        previous, self._latest = self._latest, (turn, job)

        async def work() -> None:
            if previous:
                await previous[1].done.wait()
            async with AsyncExitStack() as stack:
                job.result = await turn.complete(lambda: self._prepare(run, stack))

        self.start(job, work)
        return job

    def start(self, job: Job, work: Callable[[], Awaitable[None]]) -> None:
        async def follow() -> None:
            try:
                await work()
            finally:
                self.jobs.remove(job)
                job.done.set()
                self._on_job(self, job)

        self.jobs.append(job)
        client, tasks = self._editor.client, self._editor.tasks
        if client.shows_progress:
            tasks.start(Progress(client, self.wire, str(job.end.turn_id)).show)
        tasks.start(follow)
        self._on_job(self, job)

    def cancel(self) -> bool:
        for job in self.jobs:
            job.cancel()
        for scope in self._compactions:
            scope.cancel()
        return bool(self.jobs or self._compactions)

    async def load(self) -> list[Record]:
        """The stored records. An idle session catches up with them."""
        if self.jobs:
            return await in_thread(self.stored.transcript.unread().read)
        async with self._busy:
            with suppress(ChimeraError):
                if await in_thread(self.stored.undo.has_scraps):
                    with self.stored.locked():
                        await self.stored.undo.catch_up()
            return await self._reload()

    async def undo(self) -> Undone:
        # The settings name the keys that stored texts leave out.
        await self.project.refresh()
        async with self._idle():
            undone = await self.stored.undo.undo_last_turn(self.project.env)
            if undone.restored:
                names = ", ".join(map(self.project.env._label, undone.restored))
                self.conversation.add_note(
                    f"[The user undid one turn's changes to {names}. Read before you edit again.]"
                )
        for path in undone.restored:
            fields: dict[str, Any] = {"path": str(path), "source": "undo", "session_id": self.id}
            self.project.announce(HookEvent.FILE_CHANGED, **fields)
        return undone

    async def compact(self) -> bool:
        with anyio.CancelScope() as scope:
            self._compactions.add(scope)
            try:
                async with self._idle():
                    run = self._new_run(None)
                    await run.refresh()
                    return await compact(run, "manual")
            finally:
                self._compactions.remove(scope)
        return False

    async def delete(self) -> None:
        self._require_idle()
        async with self._busy:
            self._require_idle()
            self.stored.delete()
        await self.end("deleted")

    async def end(self, reason: str) -> None:
        if self.conversation.has_started:
            self.conversation.has_started = False
            await self.project.emit(HookEvent.SESSION_END, session_id=self.id, reason=reason)

    def _new_run(self, current_setup: Callable[[], Awaitable[Setup]] | None) -> Run:
        project = self.project
        current_setup = current_setup or project.setup
        return Run(self.conversation, project.env, self.wire, current_setup, self.stored.undo)

    async def _prepare(self, run: Run, stack: AsyncExitStack) -> None:
        await stack.enter_async_context(self._exclusive())
        run.conversation = self.conversation
        await self.project.refresh()
        settings = self.project.assembly.settings
        model = settings.provider, settings.model, settings.base_url, settings.context_window
        if model != self._model:
            self._model, self.conversation.overflowed_at = model, None
        await self.project.assembly.mcp.start()

    def _require_idle(self) -> None:
        if self.jobs:
            raise ChimeraError("A turn is running in this session. Cancel it, or wait for its end.")

    @asynccontextmanager
    async def _idle(self) -> AsyncIterator[None]:
        self._require_idle()
        async with self._exclusive():
            yield

    @asynccontextmanager
    async def _exclusive(self) -> AsyncIterator[None]:
        """Alone with the session, and up to date with what another editor may have added."""
        async with self._busy:
            with self.stored.locked():
                if self.stored.transcript.is_behind:
                    await self._reload()
                await self.stored.undo.catch_up()
                self.conversation.close_open_calls()
                self._is_locked = True
                try:
                    yield
                finally:
                    self._is_locked = False

    async def _reload(self) -> list[Record]:
        conversation = Conversation(self.id, self.stored.append)
        conversation.has_started = self.conversation.has_started

        def replay(records: list[Record]) -> None:
            try:
                conversation.replay(records)
            except ValueError as error:
                raise damaged(self.stored.transcript.path, str(error)) from None

        log = self.stored.transcript.unread()
        records = await in_thread(log.read)
        await in_thread(replay, records)
        # Together and last, so that a failed or cancelled load is tried again.
        self.conversation, self.stored.transcript = conversation, log
        return records
