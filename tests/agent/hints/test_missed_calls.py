"""Help for a model that forgets to call tools, or calls them badly."""

import pytest

from chimera_lsp.agent.hints._missed_calls import REMINDER
from chimera_lsp.permissions import Permissions
from chimera_lsp.providers.base import Provider, Response
from tests.support.scripted_model import call, say

SMALL, LARGE = 16_384, 200_000
REWRITE = "Use this:\n```python\ndef total():\n    return 2\n```"


def test_a_call_written_as_text_is_not_run_and_gets_one_more_try(agent, model, project):
    text = say('```json\n{\n  "name": "bash",\n  "arguments": {"command": "touch text"}\n}\n```')
    result = agent.run(text, call("bash", command="touch real"), text, text)
    assert (result.steps, result.success) == (4, True)
    assert "nothing was run" in model.requests[1]["messages"][-1]["content"]
    assert [path.name for path in project.iterdir()] == ["real"]


def test_json_that_names_no_tool_is_just_an_answer(agent):
    assert agent.run(say('{"name": "deploy", "arguments": {}}')).steps == 1


@pytest.mark.parametrize(
    ("window", "mode", "reminded"),
    [(SMALL, "ask", True), (SMALL, "plan", False), (LARGE, "ask", False)],
)
def test_only_a_small_model_that_may_act_is_reminded_how(agent, model, window, mode, reminded):
    agent.window, agent.config.permissions = window, Permissions(mode)
    agent.run(say("Done."))
    assert (REMINDER in model.requests[0]["messages"][-1]["content"]) == reminded


@pytest.mark.parametrize(
    ("window", "mode", "reply", "steps"),
    [
        (SMALL, "ask", REWRITE, 2),
        (SMALL, "ask", REWRITE.replace("2", "1"), 1),
        (SMALL, "ask", REWRITE.replace("total", "example"), 1),
        (SMALL, "plan", REWRITE, 1),
        (LARGE, "ask", REWRITE, 1),
    ],
    ids=["rewrite", "quote", "example", "plan", "large"],
)
def test_a_small_model_that_rewrites_code_in_its_reply_is_told_that_nothing_changed(
    agent, model, project, window, mode, reply, steps
):
    (project / "a.py").write_bytes(b"def total():\r\n    return 1\r\n")
    agent.window, agent.config.permissions, model.default = window, Permissions(mode), say(reply)
    assert agent.run(task="Look at @a.py.").steps == steps


def test_a_denied_change_is_not_asked_for_again(agent, project):
    (project / "a.py").write_text("def total():\n    return 1\n")
    agent.window, agent.config.permissions = SMALL, Permissions("ask")
    agent.on_approval = {"approved": False}
    edit = call("edit_file", path="a.py", old_string="1", new_string="2")
    assert agent.run(edit, say(REWRITE), task="Fix @a.py.").steps == 2


@pytest.mark.parametrize(("tokens", "steps"), [(70, 2), (1, 1)])
def test_a_call_that_the_models_server_dropped_gets_one_more_try(agent, tokens, steps):
    class Dropping(Provider):
        context_window, supports_tool_use, model_name = 8000, True, "dropping"

        def complete(self, messages, tools=None, **options):
            return Response("", usage={"output_tokens": tokens})

    assert agent.run(provider=Dropping()).steps == steps


@pytest.mark.parametrize("question", ["explain @a.py.", "WHY is @a.py slow", "Is @a.py right?\r\n"])
def test_a_question_does_not_urge_a_small_model_to_edit(agent, model, project, question):
    (project / "a.py").write_text("def total():\n    return 1\n")
    agent.window = SMALL
    assert agent.run(say(REWRITE), task=question).output == REWRITE
    assert REMINDER not in model.requests[0]["messages"][-1]["content"]
