"""The client as the front of one host, which serves the sessions that share folders and servers."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp.acp._files import Buffers, ClientBackend
from chimera_lsp.acp._params import Files
from chimera_lsp.acp._permission import ask
from chimera_lsp.acp._rpc import Json, Peer
from chimera_lsp.acp._thread import Thread
from chimera_lsp.agent.prompt._attachments import Prompt
from chimera_lsp.host._front import Front
from chimera_lsp.host._host import Host
from chimera_lsp.host._requests import OpenRequest
from chimera_lsp.host._status import Status
from chimera_lsp.host.sessions._job import Job
from chimera_lsp.host.sessions._session import Session
from chimera_lsp.host.slash._commands import submit
from chimera_lsp.settings._layers import Problem
from chimera_lsp.tools._tool import Tool
from chimera_lsp.wire.types import Notice, TurnEnd, WireMessage

_STOP_REASONS = {"completed": "end_turn", "limit": "max_turn_requests", "cancelled": "cancelled"}

# The client wants to know whose read or write it is. A turn's tasks inherit this from its prompt.
_at_work: ContextVar[str] = ContextVar("session")


class Workspace(Front):
    takes_batches = takes_resets = False

    def __init__(self, peer: Peer, folders: Sequence[str], files: Files) -> None:
        self.host = Host(self)
        self.threads: dict[str, Thread] = {}
        self._peer = peer
        self._named_folders = {Path(folder).resolve(): Path(folder) for folder in folders}
        self._sees_buffers = files.read_text_file
        self._buffers = Buffers(self._ask_about_file, self._serves, files.write_text_file)
        self._notices: dict[str, Notice] = {}
        """Those of no session, which wait for a prompt to be shown with."""
        self._ends: dict[str, TurnEnd] = {}
        self._changed = asyncio.Event()
        self.host.on_job.append(self._follow)
        self.host.requests.on_close.append(lambda entry: self._wake())

    async def start(self, mcp_servers: Json) -> None:
        await self.host.start()
        self.host.settings.provide("The editor's MCP servers", {"mcp_servers": mcp_servers})
        self.host.projects.folders_changed()

    def thread_of(self, session: Session) -> Thread:
        if session.id not in self.threads:
            self.threads[session.id] = Thread(
                self._peer, session, self._named, self._buffers.landed
            )
        return self.threads[session.id]

    async def prompt(self, thread: Thread, prompt: Prompt) -> str:
        """Returns when all that follows from the prompt is over, an accepted plan included."""
        session, cancels = thread.session, thread.cancels
        _at_work.set(session.id)
        thread.prompts += 1
        try:
            await session.project.refresh()
            for notice in self._notices.values():
                thread.show(notice)
            self._notices.clear()
            self._wake()
            # The turn may depend on whether the project is trusted.
            await self._until(lambda: thread.cancels != cancels or not self._is_asking(None))
            for path in list(self._buffers.unsaved):
                await session.project.env.is_unsaved(path)
            if thread.cancels == cancels:
                await submit(self.host, self.host.use_session(session.id), prompt)
            if thread.cancels != cancels:
                session.cancel()
            await self._until(lambda: not session.jobs and not self._is_asking(session.id))
            # To see each buffer catch up. Else the user's undo there would look like a lag.
            for path in map(Path, self._ends.get(session.id, TurnEnd()).changed_files):
                if session.project.env.is_open(path):
                    await session.project.env.is_unsaved(path)
            if wanted := thread.to_review:
                thread.to_review = None
                await thread.show_changes(wanted)
        finally:
            thread.prompts -= 1
        thread.tell_state()
        if title := session.title():
            thread.update("session_info_update", title=title)
        if thread.cancels != cancels:
            return "cancelled"
        if (end := self._ends[session.id]).status == "failed":
            raise ChimeraError(end.error)
        return _STOP_REASONS[end.status]

    def cancel(self, thread: Thread) -> None:
        thread.cancels += 1
        thread.session.cancel()
        for request_id, entry in list(self.host.requests.by_id.items()):
            if entry.rank and entry.session_id == thread.session.id:
                self.host.requests.close(request_id)
        self._wake()

    @property
    def folders(self) -> Sequence[Path]:
        return list(self._named_folders)

    def backend(self, workdir: Path) -> ClientBackend:
        return ClientBackend(workdir, self._buffers)

    def tools(self) -> Sequence[Tool]:
        return ()

    def send(self, message: WireMessage, session_id: str | None) -> None:
        if isinstance(message, Status):
            for thread in self.threads.values():
                thread.tell_state()
        elif shown_in := self.threads.get(session_id) if session_id else self._prompting():
            shown_in.show(message)
        elif isinstance(message, Notice) and not session_id:
            self._notices[message.key or message.text] = message

    async def present(self, request: OpenRequest) -> None:
        # A client shows requests only in a thread that is at work, so trust waits for a prompt.
        while not (thread := self.threads.get(request.session_id or "") or self._prompting()):
            await self._changed.wait()
        await ask(self._peer, thread, request, self.host.requests)

    def show_problems(self, source: object, problems: Sequence[Problem]) -> None:
        """The protocol has no diagnostics. Each problem also comes as a notice."""

    def _prompting(self) -> Thread | None:
        return next((thread for thread in self.threads.values() if thread.prompts), None)

    def _is_asking(self, session_id: str | None) -> bool:
        return any(each.session_id == session_id for each in self.host.requests.by_id.values())

    def _follow(self, session: Session, job: Job) -> None:
        if job.done.is_set():
            self._ends[session.id] = job.end
            self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()

    def _named(self, path: Path) -> str:
        """The client may know a folder by the name of a link to it."""
        for real, named in self._named_folders.items():
            with contextlib.suppress(ValueError):
                return str(named / path.relative_to(real))
        return str(path)

    def _serves(self, path: Path) -> bool:
        # Until it has been told of a session, the client cannot be asked in its name.
        is_inside = any(map(path.is_relative_to, self._named_folders))
        return self._sees_buffers and is_inside and _at_work.get(None) is not None

    async def _ask_about_file(self, method: str, path: Path, fields: Json) -> Json:
        params = {"sessionId": _at_work.get(), "path": self._named(path)}
        return await self._peer.request(method, params | fields)
