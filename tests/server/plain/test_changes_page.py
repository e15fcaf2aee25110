"""Reviewing a turn, and approving several files at once, with pages alone."""

import pytest

from tests.plugins.sources import write
from tests.sessions.support import edit
from tests.support.editor import until
from tests.support.plain import next_page, place, take, titles
from tests.support.scripted_model import Reply, calls, say

EDITS = calls(edit("a.py", "one", "ONE"), edit("a.py", "three", "THREE"), edit("b.py", "b", "B"))


@pytest.fixture
def texts(project):
    paths = [write(project / "a.py", "one\ntwo\nthree\n"), write(project / "b.py", "b\n")]
    return lambda: [path.read_text() for path in paths]


def marks(editor, page):
    return [each["message"] for each in editor.diagnostics(page)]


async def test_one_page_holds_a_replys_edits_and_a_file_can_be_left_out(connect, model, texts):
    editor = await connect(flags=(), prompts=False)
    model.script(EDITS, say("Done."))
    await editor.start()
    page = await next_page(editor)
    assert "Change these 2 files?" in editor.buffers[page]

    await take(editor, "Deny b.py, and go on choosing", page, place(editor, page, "+B"))
    await take(editor, "Allow hunks 1, 2 of 3", page)

    await editor.next("chimera/turnEnd")
    assert texts() == ["ONE\ntwo\nTHREE\n", "b\n"]
    assert marks(editor, page) == ["This page is done with. You can close it."]


async def test_the_review_reverts_a_hunk_a_file_and_the_turn_and_redoes(connect, model, texts):
    editor = await connect({"mode": "accept-edits"}, flags=(), prompts=False)
    model.script(EDITS, say("Done."))
    await editor.start()
    reply = await next_page(editor)
    assert "`a.py` +2 -2, `b.py` +1 -1" in editor.buffers[reply]
    await take(editor, "Review the changes", reply)
    page = await next_page(editor)
    last_hunk = place(editor, page, "+THREE")

    await take(editor, "Revert hunk 2 of a.py", page, last_hunk)
    assert texts() == ["ONE\ntwo\nthree\n", "B\n"]
    await until(lambda: marks(editor, page).count("Reverted.") == 1)
    assert (await titles(editor, page, last_hunk))[0] == "Revert a.py"
    await take(editor, "Revert b.py", page, place(editor, page, "+B"))
    await take(editor, "Revert the turn", page)
    assert texts() == ["one\ntwo\nthree\n", "b\n"]
    await take(editor, "Redo what was last reverted", page)
    assert texts() == ["ONE\ntwo\nthree\n", "b\n"]

    await editor.start("/changes all")
    assert "+THREE" not in editor.buffers[await next_page(editor)]


async def test_a_failed_turns_page_offers_another_try(connect, model):
    editor = await connect(flags=(), prompts=False)
    model.script(Reply(status=400, body={"error": {"message": "No."}}), say("At last."))
    await editor.start()
    await take(editor, "Try again", await next_page(editor))
    assert "At last." in editor.buffers[await next_page(editor)]
