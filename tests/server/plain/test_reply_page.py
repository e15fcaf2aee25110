"""Replies and the outcomes of commands, in a client with no chat."""

import threading

import pytest
from pygls.exceptions import JsonRpcException

from tests.support.calculator import ADD_FIXED, BROKEN, FIX_ADD
from tests.support.editor import until
from tests.support.plain import messages, next_page, take, titles
from tests.support.scripted_model import Reply, call, say

SHOW = "window/showDocument"


@pytest.fixture
def calc(project):
    (project / "calc.py").write_text(BROKEN)
    return project / "calc.py"


@pytest.fixture
async def plain(connect):
    return await connect({"mode": "auto"}, flags=(), prompts=False)


async def test_the_reply_is_a_page_that_takes_a_follow_up_and_an_undo(plain, model, calc):
    model.script(FIX_ADD, call("read_file", path="no`ne"), say("**Fixed.**"), say("Because."))
    first = await plain.execute("chimera.run", "Fix @calc.py")
    page = await next_page(plain)

    assert page.suffix == ".md"
    assert plain.buffers[page].startswith(
        "> Fix @calc.py\n\n- `Edited calc.py +1 -1`\n- `` Reading no`ne: failed ``\n\n"
        "**Fixed.**\n\n**Changed:** `calc.py` +1 -1\n"
    )
    assert calc.read_text() == ADD_FIXED
    await take(plain, "Undo the last changes to files", page)
    assert calc.read_text() == BROKEN

    await plain.execute("chimera.session.new")
    plain.type(page, "Why?")
    assert (await take(plain, "Send: Why?", page))["sessionId"] == first["sessionId"]
    text = plain.buffers[await next_page(plain)]
    assert text.startswith("> Why?\n\nBecause.") and "**Fixed.**" in text
    assert not page.exists()


async def test_a_run_that_waits_gets_its_result_and_no_page(plain, model):
    model.script(say("Quiet."))
    await plain.run()
    await plain.execute("chimera.status")
    assert (plain.sent(SHOW), messages(plain)) == ([], "")

    await plain.execute("chimera.show")
    assert "Quiet." in plain.buffers[await next_page(plain)]


async def test_a_reply_waits_for_a_user_who_is_typing(plain, model, calc):
    hold = threading.Event()
    model.script(Reply(text="Later.", hold=hold))
    plain.open(calc)
    await plain.start()
    plain.type(calc, "x")
    await plain.execute("chimera.status")
    hold.set()

    await until(lambda: "A code action shows the reply." in messages(plain))
    assert (plain.sent(SHOW), len(plain.diagnostics(calc))) == ([], 1)
    await take(plain, "Show Chimera's reply", calc)
    assert "Later." in plain.buffers[await next_page(plain)]
    assert (plain.diagnostics(calc), await titles(plain, calc)) == ([], [])


async def test_a_draft_outlives_a_newer_reply(plain, model):
    model.script(say("One."), say("Two."))
    await plain.start()
    page = await next_page(plain)
    plain.type(page, "half a thought")

    await plain.start("Again.")
    await next_page(plain)

    assert await titles(plain, page) == ["Send: half a thought"]


async def test_the_same_follow_up_can_be_sent_again_and_none_is_sent_twice(plain, model):
    model.script(say("One."), Reply(text="Two.", hold=threading.Event()))
    await plain.start("Go on.")
    page = await next_page(plain)
    plain.type(page, "Go on.\n")
    await take(plain, "Send: Go on.", page)
    await until(lambda: len(model.requests) == 2)

    assert await titles(plain, page) == ["Stop the turn"]
    plain.type(page, "Be brief.\n")
    assert await titles(plain, page) == ["Send: Be brief.", "Stop the turn"]


@pytest.mark.parametrize("is_replaced", [True, False], ids=["over it", "after it"])
async def test_a_follow_up_can_be_typed_on_the_line_that_invites_it(plain, model, is_replaced):
    model.script(say("One."))
    await plain.start()
    page = await next_page(plain)
    (line,) = (each for each in plain.buffers[page].split("\n") if "follow-up" in each)
    start = plain.buffers[page].index(line)

    plain.type(page, "Why?" if is_replaced else f"{line} Why?", start, len(line))

    assert await titles(plain, page) == ["Send: Why?"]


async def test_a_page_that_the_user_has_reworded_outlives_a_newer_reply(plain, model):
    model.script(say("One."), say("Two."))
    await plain.start()
    page = await next_page(plain)
    plain.type(page, " My note.", plain.buffers[page].index("One.") + len("One."))

    await plain.start("Again.")
    await next_page(plain)

    assert page.exists()


async def test_the_path_of_a_reply_that_did_not_open_is_the_last_message(plain, model):
    plain.handlers[SHOW] = lambda params: {"success": False}
    model.script(say("One."))
    await plain.start()
    await until(lambda: "opened no page" in messages(plain))
    await plain.execute("chimera.status")
    assert "Done." not in messages(plain)


async def test_what_is_typed_in_a_plan_is_sent_as_a_change_to_it(connect, model):
    plain = await connect({"mode": "plan"}, flags=(), prompts=False)
    model.script(say("1. Do it."), say("1. Test it."))
    await plain.start()
    page = await next_page(plain)
    plain.type(page, "Test first.\n")

    await take(plain, "Send: Test first.", page)

    assert "1. Test it." in plain.buffers[await next_page(plain)]
    assert model.requests[-1]["messages"][-1]["content"] == "Test first."
    assert (await plain.execute("chimera.status"))["mode"] == "plan"


async def test_a_plan_is_shown_beside_the_prompt_that_asks_about_it(connect, model):
    editor = await connect({"mode": "plan"}, flags=())
    model.script(say("1. Do it."))
    await editor.start()
    await editor.next("window/showMessageRequest")
    assert "1. Do it." in editor.buffers[await next_page(editor)]


async def test_a_failure_can_be_read_whole(plain, model):
    model.script(Reply(status=400, body={"error": {"message": "The model is retired."}}))
    await plain.start()

    text = plain.buffers[await next_page(plain)]
    assert "**Failed.**" in text and "The model is retired." in text
    assert "Done." not in messages(plain)


async def test_a_plan_is_one_page_and_its_work_gets_a_reply(connect, model):
    plain = await connect({"mode": "plan"}, flags=(), prompts=False)
    model.script(say("1. Do it."), say("Did it."))
    await plain.start()
    page = await next_page(plain)
    assert "1. Do it." in plain.buffers[page]

    await take(plain, "Begin, asking before edits", page)

    assert "Did it." in plain.buffers[await next_page(plain)]


async def test_cancel_and_undo_need_no_argument_and_say_what_they_did(plain, model):
    model.script(Reply(text="Hm.", hold=threading.Event()))
    with pytest.raises(JsonRpcException, match="no reply yet"):
        await plain.execute("chimera.show")
    await plain.execute("chimera.cancel")
    assert "Nothing is running." in messages(plain)
    await plain.start()
    await plain.next("chimera/textDelta")

    await plain.execute("chimera.cancel")
    await until(lambda: "Stopped." in messages(plain))
    await plain.execute("chimera.undo")

    assert "no file changes to undo" in messages(plain)
    assert plain.sent(SHOW) == []


async def test_helix_is_shown_what_it_would_drop(connect, model, calc):
    helix = await connect({"mode": "auto"}, flags=(), prompts=False, name="helix")
    with pytest.raises(JsonRpcException):
        await helix.execute("chimera.plugin.load", {"name": "absent"})
    assert "absent" in messages(helix)
    await helix.execute("chimera.configure", {"max_steps": 9})
    assert "configure is done." in messages(helix)

    model.script(FIX_ADD, say("Fixed."))
    await helix.run("Fix @calc.py")
    calc.write_text(BROKEN.replace("a - b", "mine"))
    await helix.execute("chimera.undo")
    assert "calc.py was left as it is" in helix.buffers[await next_page(helix)]
