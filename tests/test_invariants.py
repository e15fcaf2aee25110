"""Invariants of docs/architecture.md that no test of one feature would miss."""

import sys
from pathlib import Path

import pytest

from chimera_lsp import Agent, Wire, create_provider
from chimera_lsp.hooks.emitter import HookEmitter
from chimera_lsp.wire.types import UserQuestion
from tests.sessions.support import install, turn
from tests.support.editor import until
from tests.support.scripted_model import call, calls, say


@pytest.mark.parametrize(
    ("kind", "sync_form", "async_form", "argument"),
    [
        (Agent, "run", "async_run", "Go."),
        (Wire, "request", "async_request", UserQuestion("Well?", timeout=0)),
        (HookEmitter, "emit_sync", "emit", "Stop"),
    ],
)
def test_a_sync_form_only_wraps_the_async_one(model, kind, sync_form, async_form, argument):
    async def stand_in(given, *others):
        return "the async form", given

    provider = create_provider("openai-compatible", base_url=model.settings["base_url"], model="m")
    subject = Agent(provider) if kind is Agent else kind()
    if kind is HookEmitter:
        subject.on("Stop", lambda hook: None)
    setattr(subject, async_form, stand_in)

    assert getattr(subject, sync_form)(argument) == ("the async form", argument)


async def test_every_kind_of_tool_passes_the_same_hooks_rules_and_approval(connect, model, home):
    top = "seen = []\ndef ping() -> str:\n    'Answers.'\n    return 'pong'"
    activate = """\
registry.register_tool(ping)
registry.register_command('seen', lambda context, args: seen)
registry.register_hook('PreToolUse', lambda hook: seen.append(hook.tool_name))"""
    install(home, activate, top)
    demo = {"command": sys.executable, "args": [str(Path(__file__).parent / "mcp/demo_server.py")]}
    names = ["list_files", "ping", "mcp__demo__pid"]
    editor = await connect(
        {"mode": "auto", "mcp_servers": {"demo": demo}, "permissions": {"ask": names}}
    )

    async def is_offered():
        await turn(editor, model)
        return names[-1] in str(model.requests[-1]["tools"])

    await until(is_offered)
    editor.choose = "Deny"
    direct = [call(name) for name in names]
    await turn(editor, model, *direct, calls(call("task", prompt="Try.")), *direct, say("No."))

    assert await editor.execute("chimera.command", "seen") == [*names, "task", *names]
    assert [each["toolName"] for each in editor.sent("chimera/approvalRequest")] == names * 2
    ends = [each["status"] for each in editor.sent("chimera/toolEnd")]
    assert ends == [*["denied"] * 6, "ok"]
