"""Every hook event, fired by real behaviour in the real server."""

import json

from chimera_lsp.hooks.events import HookEvent
from tests.support.editor import until
from tests.support.git import commit_all
from tests.support.scripted_model import Reply, call, say

RECORDER = """\
import json
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.plugins import BasePlugin

class Recorder(BasePlugin):
    name = "recorder"

    def activate(self, registry):
        for event in HookEvent:
            registry.register_hook(event, self.record)

    async def record(self, hook):
        fields = vars(hook) | hook.data | {{"messages": len(hook.messages or ())}}
        with open({log!r}, "a") as log:
            log.write(json.dumps(fields) + "\\n")
"""


async def test_every_event_fires_with_true_data(connect, model, home, project):
    log = home / "events.jsonl"
    (home / "plugins").mkdir()
    (home / "plugins" / "recorder.py").write_text(RECORDER.format(log=str(log)))
    (project / "AGENTS.md").write_text("Be brief.\n")
    commit_all(project)
    editor = await connect({"permissions": {"allow": ["edit(*.txt)", "*_worktree"]}})
    editor.choose = lambda prompt: "blue" if "Colour?" in prompt["message"] else "Deny"
    model.script(
        call("todo", items=[{"text": "Paint"}]),
        call("write_file", path="a.txt", content="a\n"),
        call("read_file", path="absent.txt"),
        call("bash", command="make"),
        call("ask_user", question="Colour?", choices=["red", "blue"]),
        call("task", prompt="Look."),
        say("Looked."),
        call("enter_worktree", name="side"),
        call("exit_worktree"),
        call("todo", items=[{"text": "Paint", "status": "completed"}]),
        say("Done."),
        say("The summary."),
        Reply(status=400, body={"error": {"message": "No such model"}}),
    )

    session = (await editor.run("Paint it."))["sessionId"]
    assert await editor.execute("chimera.session.compact") == {"compacted": True}
    await editor.run("Again.")
    await editor.execute("chimera.configure", {"max_steps": 7})
    editor.open(project / "a.txt")
    editor.save(project / "a.txt")
    await until(lambda: "ConfigChange" in log.read_text() and '"editor"' in log.read_text())
    await editor.request("shutdown")

    seen = [json.loads(line) for line in log.read_text().splitlines()]
    worktree = next(each for each in seen if each["event"] == "WorktreeCreate")
    root, file = str(project), str(project / "a.txt")
    bash = {"tool_name": "bash", "tool_input": {"command": "make"}, "session_id": session}
    expected = [
        ("Setup", {"cwd": root}),
        ("SessionStart", {"source": "startup", "session_id": session}),
        ("InstructionsLoaded", {"path": str(project / "AGENTS.md")}),
        ("UserPromptSubmit", {"user_prompt": "Paint it."}),
        ("PreTurn", {"step": 1, "messages": 1}),
        ("PostTurn", {"step": 10, "output": "Done."}),
        ("TaskCreated", {"task": "Paint"}),
        ("TaskCompleted", {"task": "Paint"}),
        ("PreToolUse", bash),
        ("PostToolUse", {"tool_name": "write_file", "tool_output": "Created a.txt."}),
        ("PostToolUseFailure", {"tool_name": "read_file", "tool_error": model_result(model, 2)}),
        ("FileChanged", {"path": file, "source": "agent"}),
        ("FileChanged", {"path": file, "source": "editor"}),
        ("PermissionRequest", bash),
        ("Notification", {"kind": "approval", "message": "Approve bash make?"}),
        ("PermissionDenied", bash | {"reason": "The user denied this call."}),
        ("Elicitation", {"question": "Colour?", "choices": ["red", "blue"]}),
        ("ElicitationResult", {"question": "Colour?", "answer": "blue"}),
        ("SubagentStart", {"prompt": "Look."}),
        ("SubagentStop", {"output": "Looked.", "status": "completed"}),
        ("WorktreeCreate", {"session_id": session}),
        ("CwdChanged", {"old_cwd": root, "new_cwd": worktree["path"]}),
        ("CwdChanged", {"old_cwd": worktree["path"], "new_cwd": root}),
        ("WorktreeRemove", {"path": worktree["path"], "branch": worktree["branch"]}),
        ("Stop", {"output": "Done.", "stop_hook_active": False}),
        ("PreCompact", {"trigger": "manual"}),
        ("PostCompact", {"trigger": "manual", "summary": "The summary."}),
        ("StopFailure", {"status": "failed"}),
        ("ConfigChange", {"changed": ["max_steps"]}),
        ("SessionEnd", {"reason": "shutdown", "session_id": session}),
    ]
    assert {event for event, _ in expected} == set(HookEvent)
    for event, data in expected:
        fired = [each for each in seen if each["event"] == event]
        assert sum(each == each | data for each in fired) >= 1, (event, data, fired)


def model_result(model, step):
    return model.requests[step + 1]["messages"][-1]["content"]
