"""Drives the real server through turns with injected faults, and counts the harm."""

import asyncio
from collections import Counter
from random import Random

from pygls.exceptions import JsonRpcException

from tests.faults.files import CLOSED, OPEN, Files
from tests.faults.leftovers import Leftovers
from tests.faults.script import Script
from tests.plugins.sources import source, write
from tests.support.editor import DEADLINE, Editor

HARMS = ("lost text", "unapproved changes", "broken sessions", "leftover processes")
FAULTS = {"cancel": 20, "kill": 10, "dropped stream": 10, "reload": 15, None: 45}
_TURNS_PER_SESSION = 40
_MESSAGES_PER_REPLY = 8
_SETTINGS = {"context_window": 8000}
_GUARD = (
    "registry.register_hook('PreToolUse', lambda hook: "
    "HookOutput('forbidden' not in hook.tool_input['command']), matcher='bash')"
)


class _Inbox(list):
    """Takes the place of an editor's list of messages, to hand them on as they arrive."""

    def __init__(self):
        self.queue = asyncio.Queue()

    def append(self, message):
        if message[0].startswith("chimera/"):
            self.queue.put_nowait(message)


class FaultRun:
    """The seed fixes each turn's script and fault. How they interleave is up to the machine."""

    def __init__(self, project, home, model, *, seed, grace=5, typing=0.06, encoding="utf-16"):
        self.harms = {harm: [] for harm in HARMS}
        self.counts = Counter()
        self._project, self._home, self._model = project, home, model
        self._seed, self._typing, self._encoding = seed, typing, encoding
        self._files = Files(project)
        self._script = Script(self._files)
        self._leftovers = Leftovers(project, grace)
        self._random = Random(seed)
        self._number = 0
        model.default = self._script.reply

    async def run(self, faults, on_turn=lambda: None):
        """One turn for each item of `faults`."""
        self._write_guard()
        await self._connect({})
        # Beside the turns, because waiting for a server also waits for whatever holds its pipes.
        watching = asyncio.create_task(self._watch_leftovers())
        try:
            await self._begin_session()
            for self._number, fault in enumerate(faults, start=1):
                await self._checked_turn(fault)
                on_turn()
        finally:
            await self._end_server(self._editor.disconnect)
            while self._leftovers.doomed:
                await asyncio.sleep(0.05)
            watching.cancel()

    async def _end_server(self, how):
        self._leftovers.children_of(server := self._editor.process.pid)
        self._leftovers.in_project(but=server)
        await how()
        self.counts["errors in the server's log"] += self._editor.log.count("ERROR ")
        self._leftovers.in_project(but=None)

    async def _watch_leftovers(self):
        while True:
            await asyncio.sleep(0.1)
            self._note("leftover processes", self._leftovers.overdue())

    async def _checked_turn(self, fault):
        self._random = Random(f"{self._seed} {self._number}")
        problem = None
        try:
            await self._turn(fault)
            await self._between_turns()
        except (AssertionError, JsonRpcException, TimeoutError) as error:
            problem = str(error) or "the server stopped answering"
            await self._restart()
        self._note("broken sessions", [problem] if problem else self._model.rejections[:1])
        self._note("lost text", self._files.lost_text())
        self._note("unapproved changes", self._files.unapproved_changes())
        self._leftovers.in_project(but=self._editor.process.pid)
        for record in (self._model.rejections, self._model.requests, self._model.raw_requests):
            record.clear()
        if problem or self._number % _TURNS_PER_SESSION == 0:
            await self._begin_session()

    async def _turn(self, fault):
        random, editor, stops = self._random, self._editor, fault in ("cancel", "kill")
        replies = self._script.plan(random, may_hang=stops, drops=fault == "dropped stream")
        due = random.randint(1, replies * _MESSAGES_PER_REPLY)
        prompt, was_cancelled = f"Request {self._number}.", False
        await editor.start(prompt, sessionId=self._session_id)
        while True:
            method, params = await asyncio.wait_for(editor.received.queue.get(), 2 * DEADLINE)
            if method == "chimera/turnEnd":
                break
            if method == "chimera/stepBegin" and prompt not in self._prompts:
                self._prompts.append(prompt)
            await self._react(method, params)
            due -= 1
            is_asleep = method == "chimera/toolOutput" and "asleep" in params["text"]
            self.counts["hung commands"] += is_asleep
            if (due == 0 or is_asleep) and fault in ("cancel", "kill", "reload"):
                await asyncio.sleep(random.uniform(0, 0.004))
                if fault == "kill":
                    self.counts["kills"] += 1
                    await self._restart()
                    return
                if fault == "cancel":
                    was_cancelled = await editor.execute("chimera.cancel")
                    self.counts["cancels"] += was_cancelled
                else:
                    await self._reload()
                fault = None
        self.counts[f"turns {params['status']}"] += 1
        is_expected = params["status"] in ("completed", was_cancelled and "cancelled")
        assert is_expected or "repeated the same" in (params["error"] or ""), str(params)

    async def _react(self, method, params):
        random = self._random
        if random.random() < self._typing:
            self._type(random.choice(OPEN))
        if method == "chimera/toolEnd" and params["result"].startswith(("Edit", "Creat", "Delet")):
            self.counts["file changes"] += params["toolName"] != "task"
        elif method == "chimera/notice":
            self.counts["dropped streams"] += "Trying again" in params["text"]
            self.counts["compactions"] += params["text"].startswith("Compacting")
        elif method == "chimera/approvalRequest":
            if random.random() < 3 * self._typing:
                # On disk only while the server waits: no program can lock another out of a file.
                self._type(random.choice([*OPEN, *CLOSED]))
            approved = random.random() < 0.8
            if approved:
                self._files.approve(params)
            self.counts["approvals" if approved else "denials"] += 1
            await self._editor.respond(params, approved=approved)

    async def _between_turns(self):
        random, editor, named = self._random, self._editor, {"sessionId": self._session_id}
        if not self._prompts:
            # Killed before its first prompt was stored, so there may be no session yet.
            self._session_id = (await editor.execute("chimera.session.new"))["sessionId"]
            return
        if random.random() < 0.3 or not editor.has_resumed:
            editor.has_resumed = True
            messages = (await editor.execute("chimera.session.resume", named))["messages"]
            stored = [message["content"] for message in messages if message["role"] == "user"]
            assert [each for each in stored if each in self._prompts] == self._prompts, stored
        if random.random() < 0.15:
            undone = await editor.execute("chimera.undo", named)
            self.counts["files undone"] += len(undone["restored"])
        if random.random() < 0.03:
            await editor.execute("chimera.session.compact", named)
        if random.random() < 0.4:
            editor.save(self._project / random.choice(OPEN))

    def _type(self, name):
        self.counts["typed marks"] += 1
        self._files.type(name, self._random)

    async def _reload(self):
        self.counts["plugin reloads"] += 1
        self._write_guard()
        if self._random.random() < 0.5:
            await self._editor.execute("chimera.plugin.reload", {"name": "guard"})

    def _write_guard(self):
        draft = write(self._home / "draft", source("guard", _GUARD, f"VERSION = {self._number}"))
        (self._home / "plugins").mkdir(exist_ok=True)
        draft.replace(self._home / "plugins/guard.py")

    async def _begin_session(self):
        self._files.reset(self._editor)
        self._prompts = []
        self._session_id = (await self._editor.execute("chimera.session.new"))["sessionId"]

    async def _restart(self):
        await self._end_server(self._editor.kill)
        await self._connect(self._editor.buffers)

    async def _connect(self, buffers):
        editor = Editor([self._project], prompts=False, encoding=self._encoding)
        editor.received = editor.client.received = _Inbox()
        editor.has_resumed = False

        def type_then_apply(params):
            if self._random.random() < 2 * self._typing:
                self._type(self._random.choice(OPEN))
            return editor.apply_edit(params)

        editor.handlers["workspace/applyEdit"] = type_then_apply
        await editor.connect(self._model.settings | _SETTINGS)
        self._editor = self._files.editor = editor
        for path, text in buffers.items():
            editor.open(path, text)

    def _note(self, harm, findings):
        self.harms[harm] += [f"turn {self._number}: {finding}" for finding in findings]
