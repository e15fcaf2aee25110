"""Approvals and questions in the chat, in tmux."""

import threading

from tests.support.scripted_model import Reply, call, say

TOUCH = call("bash", command="touch made")
ASKING = "Esc declines"


def test_only_a_plain_yes_allows_and_a_draft_is_kept(chat, model, project):
    typed = threading.Event()
    hidden = call("bash", command="touch b #\r\x1b[2Kls\nls")
    model.script(Reply("Soon", calls=TOUCH.calls, hold=typed), hidden, TOUCH, say("Done."))
    user = chat("Go")
    user.see("Soon")
    user.type("y")
    user.see_box("> y")
    typed.set()
    user.see("$ touch made", "Run this command?", ASKING)
    user.enter("yes, but use Make")
    user.see("$ touch b #<U+000D><U+001B>[2Kls", "It has 2 lines.")
    user.press("Enter")
    user.wait(lambda: len(model.requests) == 3)
    user.see_no("It has 2 lines.")
    user.see(ASKING)
    assert list(project.iterdir()) == []
    user.press("Down", "Enter")
    user.see_idle("Done.")
    user.see_box("> y")
    assert (project / "made").exists()
    assert "use Make" in model.results()[0]


def test_ctrl_c_at_an_approval_stops_the_turn_and_not_the_chat(chat, model, project):
    model.script(TOUCH, say("Still here."))
    user = chat("Go")
    user.see(ASKING)
    user.press("C-c")
    user.see_idle("Stopped.")
    user.enter("Hello")
    user.see("Still here.")
    assert not (project / "made").exists()


def test_trust_a_question_and_a_plan(chat, model, project, untrusted):
    question = call("ask_user", question="Which **colour**?", choices=["red", "green"])
    model.script(question, question, say("The plan."), call("write_file", path="a", content="1"))
    model.script(say("Carried out."))
    user = chat("--mode", "plan", "Plan it")
    user.see('mode = "auto"', "Don't trust", ASKING)
    assert "```" not in user.screen() and model.requests == []
    user.enter("2")
    user.see("Which colour?", "2  green")
    user.enter("2")
    user.wait(lambda: user.screen().count("Which colour?") == 2 and ASKING in user.screen())
    user.enter("mauve, café style")
    user.see("Begin, accepting edits")
    assert user.history().count("The plan.") == 1
    user.enter("3")
    user.see_idle("Carried out.", "accept-edits · ")
    assert "green" in model.results()[0] and "mauve, café style" in model.results()[1]
    assert (project / "a").exists()


def test_another_sessions_request_says_whose_it_is(chat, model, project):
    left = threading.Event()
    model.script(Reply("Soon", calls=TOUCH.calls, hold=left), say("Done."))
    user = chat("Mend the roof")
    user.see("Soon")
    user.enter("/new")
    user.see("New session")
    left.set()
    user.see("In the session \u201cMend the roof\u201d: Run this command?")
    user.enter("y")
    user.wait((project / "made").exists)
