"""What goes with a prompt, and how often."""

import base64

import pytest

from chimera_lsp.wire.types import Attached, Notice
from tests.support.scripted_model import call, say

TEXT = "".join(f"value_{n:04} = compute({n:04})\n" for n in range(1, 1335))
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def last_prompt(model):
    return model.requests[-1]["messages"][-1]["content"]


def at(path, line):
    return [{"uri": path.as_uri(), "cursor": {"line": line, "character": 2}}]


async def test_unchanged_text_is_sent_once_and_then_only_what_changed(connect, model, project):
    path, model.default = project / "a.py", say("Done.")
    path.write_text(TEXT)
    assert len(TEXT) > 36_000
    editor = await connect()
    editor.open(path)
    for line in range(10):
        session = (await editor.run(context=at(path, line)))["sessionId"]
    assert model.raw_requests[-1].count(b"value_0700") == 1
    assert "line 10, column 3:\n```\nvalue_0010 " in last_prompt(model)
    assert editor.sent("chimera/attached")[-1]["items"] == [
        {"label": "a.py", "path": str(path), "byUser": True}
    ]

    editor.type(path, "typed = 1\n")
    await editor.run(context=at(path, 0))
    assert "+typed = 1" in last_prompt(model) and len(last_prompt(model)) < 500

    editor.save(path)
    restarted = await connect()
    await restarted.run(context=at(path, 0), sessionId=session)
    assert model.raw_requests[-1].count(b"value_0700") == 1

    await restarted.execute("chimera.session.compact", {"sessionId": session})
    await restarted.run(context=at(path, 0), sessionId=session)
    assert "value_0700" in last_prompt(model)


async def test_a_long_file_comes_around_the_cursor_and_an_unnamed_buffer_whole(
    editor, model, project
):
    path, model.default = project / "a.py", say("Done.")
    path.write_text(TEXT + "# more\n" * 5000)
    for line in (700, 705):
        await editor.run(context=at(path, line))
    assert model.raw_requests[-1].count(b"value_0690") == 1
    assert b"value_0001" not in model.raw_requests[-1]

    document = {"uri": "untitled:1", "languageId": "text", "version": 1, "text": "a\nb\n" * 20_000}
    editor.notify("textDocument/didOpen", {"textDocument": document})
    selection = {"start": {"line": 1, "character": 0}, "end": {"line": 2, "character": 0}}
    await editor.run(context=[{"uri": "untitled:1", "range": selection}])
    assert last_prompt(model).count("a\nb\n") == 20_000
    assert "selected lines 2-2:\n```\nb\n```" in last_prompt(model)


@pytest.mark.parametrize("mention", ["@a.py:100-120.", '@"a.py":120-100', "@a.py#L100-L120"])
def test_a_mention_with_lines_attaches_just_those(agent, model, project, mention):
    (project / "a.py").write_text(TEXT)
    agent.run(say("Done."), task=f"See {mention}")
    assert [n for n in range(1, 1335) if f"value_{n:04}" in last_prompt(model)] == [
        *range(100, 121)
    ]
    assert agent.sent(Attached)[0].items[0].label == "a.py:100-120"


def test_lines_that_the_file_lacks_get_a_notice(agent, project):
    (project / "a.py").write_text("one\n")
    agent.run(say("Done."), task="See @a.py:5")
    assert "only 1 lines" in agent.sent(Notice)[0].text


def test_the_user_is_told_what_was_attached_unasked(agent, project):
    for name in ("a.py", "b.py"):
        (project / name).write_text("x")
    agent.run(say("Done."), task="Compare @a.py with b.py")
    items = agent.sent(Attached)[0].items
    assert [(item.label, item.by_user) for item in items] == [("a.py", True), ("b.py", False)]


async def test_images_are_attached_pasted_read_and_kept(connect, model, project):
    (project / "shot.PNG").write_bytes(PNG + b"1")
    (project / "read.png").write_bytes(PNG + b"3")
    pasted = [PNG + b"2", b"no image"]
    context = [
        {"data": base64.b64encode(each).decode(), "mimeType": "image/png"} for each in pasted
    ]
    model.script(call("read_file", path="read.png"), say("Done."), say("Done."))
    editor = await connect()
    session = (await editor.run("See @shot.PNG", context=context))["sessionId"]
    assert "not a PNG" in editor.notices()

    await (await connect()).run(sessionId=session)
    for mark in b"123":
        assert model.raw_requests[-1].count(base64.b64encode(PNG + bytes([mark]))) == 1
