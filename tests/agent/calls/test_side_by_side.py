import threading

from chimera_lsp.tools import AGENT_TOOLS, tool
from chimera_lsp.wire.types import ToolEnd
from tests.support.scripted_model import call, calls, say


def test_read_only_subagents_run_at_the_same_time(agent):
    both = threading.Barrier(2, timeout=20)

    @tool(read_only=True)
    def meet() -> str:
        """Wait for the other."""
        both.wait()
        return "met"

    agent.tools = [*AGENT_TOOLS, meet]
    tasks = calls(*(call("task", prompt=prompt, read_only=True) for prompt in "ab"))
    agent.results(tasks, call("meet"), call("meet"), say("A"), say("B"))
    assert [end.result for end in agent.sent(ToolEnd) if end.tool_name == "meet"] == ["met"] * 2
