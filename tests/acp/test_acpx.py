"""The agent, driven by acpx. It starts the agent anew for each prompt, and loads the session."""

import json
import os
import shlex
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.acp.official import AGENT, check
from tests.support.editor import until
from tests.support.programs import require
from tests.support.scripted_model import Reply, call, say


@pytest.fixture
def acpx_home():
    # Not under pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


async def test_prompt_allow_deny_cancel_load_and_undo(model, project, acpx_home):
    def begin(*arguments):
        options = ["--agent", shlex.join(AGENT), "--format", "json", "--ttl", "0.1"]
        return subprocess.Popen(
            [require("acpx"), *options, *arguments],
            cwd=project,
            env=os.environ | {"HOME": str(acpx_home)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )

    def is_gone():
        """The process that acpx keeps for a session. A prompt that meets it as it leaves fails."""
        return not any(acpx_home.glob(".acpx/queues/*.lock"))

    async def finish(process):
        said, methods = process.communicate()[0], {}
        await until(is_gone, "acpx to let go of the session")
        for message in map(json.loads, said.splitlines()):
            method = message.get("method", "")
            if method in ("session/update", "session/request_permission") or "fs/" in method:
                check(message, method)
                methods.pop(message.get("id"), None)
            elif method:
                methods[message.get("id")] = method
            elif "result" in message and message.get("id") in methods:
                check(message, methods[message["id"]])
        return said

    file = project / "a.txt"
    file.write_text("one\n")
    await finish(begin("sessions", "new"))
    edit = call("edit_file", path="a.txt", old_string="one", new_string="ONE")
    model.script(call("read_file", path="a.txt"), edit, say("Shouted."))
    assert "fs/write_text_file" in await finish(begin("--approve-all", "Shout"))
    assert file.read_text() == "ONE\n"

    model.script(call("bash", command="touch made"), say("Then not."))
    assert "Then not." in await finish(begin("--deny-all", "Touch"))
    assert "Shouted." in str(model.requests[-1]) and not (project / "made").exists()

    model.script(Reply("Busy", hold=threading.Event()))
    asked, busy = len(model.requests), begin("--approve-all", "Wait")
    await until(lambda: len(model.requests) > asked, "the turn to begin")
    await finish(begin("cancel"))
    assert '"stopReason":"cancelled"' in await finish(busy)

    await finish(begin("--approve-all", "/undo"))
    assert file.read_text() == "one\n"
