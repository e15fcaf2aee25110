"""Listing, resuming and deleting, damage, and sharing a project."""

import asyncio
import gzip
import json
import shutil
import stat
import threading

import pytest

from chimera_lsp._errors import ChimeraError
from chimera_lsp.agent._conversation import Conversation
from chimera_lsp.sessions._store import SessionStore
from tests.sessions.support import (
    AUTO,
    contents,
    edit,
    folder_of,
    install,
    last_request,
    prompts_in,
    refusal,
    resume,
    turn,
    undo,
)
from tests.support.editor import until
from tests.support.scripted_model import Call, Reply, call, say

WRITE = call("write_file", path="a", content="a\n")


async def titles(editor):
    return [each["title"] for each in await editor.execute("chimera.session.list")]


async def test_new_list_resume_and_delete(connect, model, home):
    editor = await connect(AUTO)
    await editor.execute("chimera.session.new")
    assert await titles(editor) == []
    todos = [{"text": "Later.", "status": "pending"}]
    first = await turn(editor, model, WRITE, call("todo", items=todos), prompt="\n One\n  é. ")
    second = (await editor.execute("chimera.session.new"))["sessionId"]
    assert await turn(editor, model, prompt="Two. " * 99) == second
    assert "One" not in last_request(model)
    await editor.disconnect()

    editor = await connect()
    assert await titles(editor) == ["Two. " * 16, "One é."]
    transcript = await resume(editor, first)
    roles = [message["role"] for message in transcript["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "tool", "assistant"]
    assert transcript["messages"][1]["toolCalls"][0]["title"] == "write_file a"
    assert transcript["todos"] == todos
    earlier = model.requests[2]["messages"]
    assert await turn(editor, model) == first
    assert model.requests[-1]["messages"][: len(earlier)] == earlier

    folder = folder_of(home, first)
    await editor.execute("chimera.session.delete", {"sessionId": first})
    assert not folder.exists()
    assert len(await titles(editor)) == 1
    assert await turn(editor, model) not in (first, second)
    for name in (first, "..", f"../sessions/{second}", "é" * 64, "\0"):
        for command in ("resume", "delete", "compact"):
            answer = editor.execute(f"chimera.session.{command}", {"sessionId": name})
            assert "has no session" in await refusal(answer)


async def test_sessions_belong_to_their_project(connect, model, tmp_path):
    await turn(await connect(), model)
    (tmp_path / "other").mkdir()
    assert await titles(await connect(folders=[tmp_path / "other"])) == []


async def test_only_the_owner_can_read_them_and_the_project_stays_clean(
    connect, model, home, project
):
    await turn(await connect(AUTO), model, WRITE)
    stored = [home / "data", *(home / "data").rglob("*")]
    assert {"transcript.jsonl", "changes.jsonl", "texts"} <= {path.name for path in stored}
    assert [path for path in stored if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    assert [path.name for path in project.iterdir()] == ["a"]


async def test_the_key_is_in_no_stored_file_and_undo_still_restores_it(
    connect, model, home, project, monkeypatch
):
    monkeypatch.setenv("MY_KEY", key := "sk-made-up-0123456789")
    settings = AUTO | {"api_key_env": "MY_KEY"}
    (project / "sub").mkdir()
    (project / "sub/AGENTS.md").write_text(f"Use {key}.")
    (project / "sub/.env").write_text(original := f"KEY={key}\nN=1\n")
    replies = (
        Reply(text=key, thinking=key, calls=[Call(key, {key: [key]}, id=key)]),
        call("todo", items=[{"text": key}]),
        call("bash", command="cat sub/.env"),
        edit("sub/.env", "N=1", "N=2"),
        call("delete_file", path="sub/.env"),
    )
    editor = await connect(settings)
    await turn(editor, model, *replies, prompt=f"{key} @sub/.env")
    model.script(say(key))
    await editor.execute("chimera.session.compact")
    await editor.disconnect()

    files = contents(home / "data")
    stored = [gzip.decompress(data) if n.endswith(".gz") else data for n, data in files.items()]
    assert sum(b"KEY=" in data for data in stored) == 3
    assert not any(key.encode() in data for data in stored)
    assert "has not loaded" in (await (await connect()).execute("chimera.undo"))["message"]
    assert await undo(await connect(settings)) == ([".env"], [])
    assert (project / "sub/.env").read_text() == original


async def test_reasoning_and_signatures_go_back_unchanged_after_a_kill(connect, model):
    signature = {"google": {"thought_signature": "c2lnbmVk+/="}}
    function = {"name": "list_files", "arguments": "{}"}
    signed = {"index": 0, "id": "c", "function": function, "extra_content": signature}
    delta = {"reasoning_content": " Hm, é\r\n", "tool_calls": [signed]}
    event = {"choices": [{"delta": delta, "finish_reason": "tool_calls"}]}
    editor = await connect()
    session_id = await turn(editor, model, Reply(body=f"data: {json.dumps(event)}\n\n"))
    await editor.kill()

    await turn(await connect(), model, sessionId=session_id)

    sent = model.requests[-1]["messages"][2]
    assert sent["reasoning_content"] == " Hm, é\r\n"
    assert sent["tool_calls"][0]["extra_content"] == signature


async def test_cut_at_each_byte_of_the_last_record(connect, model, home, project):
    editor = await connect(AUTO)
    await turn(editor, model, WRITE, prompt="First.")
    session_id = await turn(editor, model, prompt="Second é.")
    file = folder_of(home, session_id) / "transcript.jsonl"
    whole = file.read_bytes()
    start = whole.rindex(b"\n", 0, -1) + 1
    model.default = say("Yes.")

    for cut in [*(whole[:end] for end in range(start, len(whole))), whole[:start] + b"\0" * 99]:
        file.write_bytes(cut)
        await resume(editor, session_id)
        assert file.read_bytes() == cut
        assert (await editor.run("Third."))["status"] == "completed"
        assert await prompts_in(editor, session_id) == ["First.", "Second é.", "Third."]
        assert file.read_bytes().startswith(whole if cut == whole[:-1] else whole[:start])


async def test_cut_at_any_byte_at_all(connect, model, home, project):
    session_id = await turn(await connect(AUTO), model, WRITE)
    file = folder_of(home, session_id) / "transcript.jsonl"
    whole = file.read_bytes()
    for end in range(len(whole)):
        file.write_bytes(whole[:end])
        stored = SessionStore(project).find(session_id)
        conversation = Conversation(session_id, stored.append)
        conversation.replay(stored.transcript.read())
        conversation.close_open_calls()
        conversation.add_prompt("Next.", "Next.")
        again = Conversation(session_id)
        again.replay(stored.transcript.unread().read())
        assert again.messages == conversation.messages


def test_a_record_that_would_not_open_is_never_written(project):
    stored = SessionStore(project).create()
    with stored.locked(), pytest.raises(ChimeraError, match="'dollars'"):
        stored.append({"type": "note", "content": "Fine."}, {"type": "cost", "dollars": "1"})
    assert not stored.exists


def without_line(part):
    return lambda data: b"".join(line for line in data.splitlines(True) if part not in line)


DAMAGE = {
    "newer": (lambda data: data.replace(b'"format": 1', b'"format": 2'), "newer Chimera"),
    "newer, on one line": (lambda data: b'{"format": 2}', "newer Chimera"),
    "continued by a newer": (lambda data: data + b'{"format": 2}\n?\n', "newer Chimera"),
    "no version": (without_line(b'"format"'), "no format version"),
    "foreign": (lambda data: b"my notes", "line 1 is not a record"),
    "garbled": (lambda data: data.replace(b"\n", b"\n\xff{\n", 1), "line 2 is not a record"),
    "foreign tail": (lambda data: data + b"my notes", "is not a record"),
    "unknown type": (lambda data: data + b'{"type": "x"}\n', "no known type"),
    "nested": (lambda data: data + b"[" * 100_000 + b"\n", "is not a record"),
}
IN_TRANSCRIPT = {
    "wrong field": (lambda data: data.replace(b'"typed": "Go."', b'"typed": 5'), "'typed'"),
    "lost result": (without_line(b'"type": "tool"'), "has no result"),
    "lost call": (without_line(b'"calls": [{'), "has no call"),
    "wrong cut": (lambda d: d + b'{"type": "compaction", "content": "x", "keep": 2}\n', "not fit"),
}


@pytest.mark.parametrize(
    ("name", "cases"), [("transcript.jsonl", DAMAGE | IN_TRANSCRIPT), ("changes.jsonl", DAMAGE)]
)
async def test_damaged_and_newer_sessions_are_named_and_left_alone(
    connect, model, home, project, name, cases
):
    editor = await connect(AUTO)
    original = folder_of(home, await turn(editor, model, WRITE))
    for number, (case, (damage, cause)) in enumerate(cases.items()):
        folder = shutil.copytree(original, original.with_name(f"case{number}"))
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
        before, named = contents(folder), {"sessionId": folder.name}

        messages = [
            (await editor.run(**named))["error"],
            await refusal(editor.execute("chimera.undo", named)),
            await refusal(editor.execute("chimera.session.compact", named)),
        ]
        if name == "transcript.jsonl":
            messages.append(await refusal(resume(editor, folder.name)))

        assert all(cause in m and str(folder / name) in m for m in messages), (case, messages)
        assert contents(folder) == before, case
    assert len(await titles(editor)) == len(cases) + 1
    await editor.execute("chimera.session.delete", named)
    await turn(editor, model)


async def test_a_session_saved_by_a_text_editor_still_opens(connect, model, home):
    editor = await connect(AUTO)
    session_id = await turn(editor, model, WRITE)
    for file in folder_of(home, session_id).glob("*.json*"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    await turn(editor, model, prompt="Again.")
    assert await undo(editor) == (["a"], [])
    assert await prompts_in(editor, session_id) == ["Go.", "Again."]
    assert await titles(editor) == ["Go."]


@pytest.mark.parametrize("summary", [b"", b"[]", b'{"title": 5, "created_at": null}'])
async def test_a_damaged_title_hides_no_session(editor, model, home, summary):
    (folder_of(home, await turn(editor, model)) / "session.json").write_bytes(summary)
    assert await titles(editor) == ["(untitled)"]


async def test_a_full_disk_fails_the_turn_and_the_session_goes_on(connect, model, home, project):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (int(args or -1), -1))"
    install(home, f"registry.register_command('limit', lambda _, args: {limit})", "import resource")
    (project / "big").write_text("word " * 2000)
    editor = await connect(AUTO)
    session_id = await turn(editor, model, prompt="First.")
    await editor.run("/limit 5000")
    model.script(call("read_file", path="big"))
    assert "transcript.jsonl cannot be written" in (await editor.run("Second."))["error"]
    await editor.run("/limit")
    await turn(editor, model, prompt="Third.")
    assert await prompts_in(editor, session_id) == ["First.", "Second.", "Third."]


async def test_starting_and_listing_open_no_transcript(connect, model, home):
    editor = await connect()
    original = folder_of(home, await turn(editor, model))
    await editor.disconnect()
    for number in range(499):
        shutil.copytree(original, original.with_name(f"copy{number}"))
    with open(original / "transcript.jsonl", "r+b") as huge:
        huge.truncate(50 * 2**30)
    note = "lambda event, args: event == 'open' and opened.append(str(args[0]))"
    install(
        home,
        f"sys.addaudithook({note})\nregistry.register_command('opened', lambda *_: opened[:])",
        "import sys\nopened = []",
    )

    editor = await connect()
    await editor.execute("chimera.plugin.list")
    assert len(await titles(editor)) == 500

    opened = await editor.execute("chimera.command", {"name": "opened"})
    assert sum(name.endswith("session.json") for name in opened) == 500
    assert not any(name.endswith(".jsonl") for name in opened)


async def test_several_sessions_run_at_once_and_stay_apart(connect, model, project):
    editor, release = await connect(AUTO), threading.Event()

    def reply(request):
        name = request["messages"][1]["content"].split()[-1]
        if request["messages"][-1]["role"] == "tool":
            return say(name)
        return Reply(calls=call("write_file", path=name, content=name).calls, hold=release)

    model.default, ids = reply, {}
    for name in "abc":
        ids[name] = (await editor.execute("chimera.session.new"))["sessionId"]
        await editor.start(name)
    await until(lambda: len(model.requests) == 3)
    assert len((await editor.execute("chimera.status"))["running"]) == 3
    delete = editor.execute("chimera.session.delete", {"sessionId": ids["a"]})
    assert "A turn is running" in await refusal(delete)
    await editor.execute("chimera.cancel", {"sessionId": ids["b"]})
    release.set()

    ends = [await editor.next("chimera/turnEnd") for _ in ids]
    outputs = {end["sessionId"]: end["output"] for end in ends}
    assert outputs == {ids["a"]: "a", ids["b"]: "", ids["c"]: "c"}
    await editor.execute("chimera.undo", {"sessionId": ids["a"]})
    assert contents(project) == {"c": b"c"}


async def test_two_editors_take_turns_in_one_session(connect, model, project):
    one, two = await asyncio.gather(connect(AUTO), connect(AUTO))
    named = {"sessionId": await turn(one, model, prompt="First.")}
    model.script(Reply(text="Busy.", calls=WRITE.calls, hold=(release := threading.Event())))
    await one.start("Second.")
    await until(lambda: len(model.requests) == 2)

    assert "busy in another editor" in (await two.run(**named))["error"]
    for command in ("undo", "session.compact", "session.delete"):
        assert "busy in another editor" in await refusal(two.execute(f"chimera.{command}", named))
    assert await prompts_in(two, named["sessionId"]) == ["First.", "Second."]

    model.script(say("Done."))
    release.set()
    assert (await one.next("chimera/turnEnd"))["status"] == "completed"
    await turn(two, model, edit("a", "a", "b"), prompt="Third.")
    assert "Created a." in last_request(model)
    await turn(one, model, edit("a", "b", "c"), prompt="Fourth.")
    assert "Third." in last_request(model)
    assert [await undo(editor) for editor in (two, one, two)] == [(["a"], [])] * 3
    assert contents(project) == {}


async def test_two_editors_keep_each_others_sessions_rules_and_settings(connect, model):
    editors = await asyncio.gather(connect(prompts=False), connect(prompts=False))

    def reply(request):
        last = request["messages"][-1]
        command = f"git {last['content'].split()[-1]}"
        return say("Done.") if last["role"] == "tool" else call("bash", command=command)

    async def work(editor, word):
        await editor.start(word)
        asked = await editor.next("chimera/approvalRequest")
        await editor.respond(asked, approved=True, remember=True)
        await editor.next("chimera/turnEnd")

    model.default = reply
    await asyncio.gather(*map(work, editors, ("status", "log")))
    await editors[0].execute("chimera.configure", {"mode": "plan"})

    assert (await editors[1].execute("chimera.status"))["mode"] == "ask"
    for editor in editors:
        assert sorted(await titles(editor)) == ["log", "status"]
        assert len(await editor.execute("chimera.rules.list")) == 2
