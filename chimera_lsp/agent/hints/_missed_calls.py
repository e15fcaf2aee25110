"""Help for a model that forgets to call tools, or calls them badly."""

import re
from dataclasses import dataclass
from itertools import takewhile

from chimera_lsp._values.messages import Response
from chimera_lsp.agent._run import Run
from chimera_lsp.agent.prompt._definitions import defined_in

_SMALL_WINDOW = 32_768
_TOKENS_OF_A_CALL = 15
_CALL_AS_TEXT = re.compile(r'"name":\s*"([^"]+)",\s*"(?:arguments|parameters)":')
_QUESTION = re.compile(
    r"\A(?:what|why|how|where|which|explain|describe|review|summari[sz]e)\b|\?\Z", re.IGNORECASE
)
_CODE_BLOCK = re.compile(r"^```.*?\n(.*?)^```", re.MULTILINE | re.DOTALL)

# A small model forgets the tags that mark a call once other text follows its instructions, and it
# writes a short file whole more reliably than it picks the text to replace.
REMINDER = (
    "[Make any change with a tool call, within its XML tags. For a short file, use write_file "
    "with all of its new text.]"
)


@dataclass(frozen=True, slots=True)
class Slip:
    notice: str
    """For the user."""
    note: str
    """For the model."""


_AS_TEXT = Slip(
    "The model wrote a tool call as text, so it was not run.",
    "[You wrote a tool call as text, so nothing was run. If you meant it, make it as a real call, "
    "within its tags if your format has them.]",
)
_DROPPED = Slip(
    "The model's reply did not arrive. It may have been a malformed tool call.",
    "[Nothing of your reply arrived. If it was a tool call, make it again as valid JSON, with "
    "every bracket closed.]",
)
_ONLY_SHOWN = Slip(
    "The model showed new code, but changed no file.",
    f"[No file has changed yet. If the user asked for that change, make it now.] {REMINDER}",
)


def needs_urging(prompt: str, run: Run) -> bool:
    """A local model with a small window does. But urged, it answers a question with an edit."""
    provider, permissions = run.setup.provider, run.setup.permissions
    return (
        not provider.is_hosted
        and provider.context_window <= _SMALL_WINDOW
        and provider.supports_tool_use
        and "write_file" in run.setup.tools
        and not (permissions and permissions.mode == "plan")
        and not _QUESTION.search(prompt.strip())
    )


def missed_call(prompt: str, reply: Response, run: Run) -> Slip | None:
    """What shows that a reply with no tool call was meant to have one."""
    tools = run.setup.tools
    if not (tools and run.setup.provider.supports_tool_use) or reply.stop_reason == "refusal":
        return None
    if tools.keys() & _CALL_AS_TEXT.findall(reply.content):
        return _AS_TEXT
    # Ollama drops a call that it cannot parse, and leaves only its count of tokens.
    spent = reply.usage.get("output_tokens", 0) >= _TOKENS_OF_A_CALL
    if spent and reply.stop_reason == "end" and not reply.content.strip():
        return _DROPPED
    urge = needs_urging(prompt, run) and _has_only_read(run)
    if urge and _rewrites_what_it_saw(reply.content, run):
        return _ONLY_SHOWN
    return None


def _has_only_read(run: Run) -> bool:
    """Since the last prompt. After a denied change, words are the right reply."""
    tools, conversation = run.setup.tools, run.conversation
    latest = takewhile(lambda message: message.role != "user", reversed(conversation.messages))
    names = {call.name for message in latest for call in message.tool_calls}
    only_read = all(name in tools and tools[name].read_only for name in names)
    return only_read and not run.tally.changed_files


def _rewrites_what_it_saw(text: str, run: Run) -> bool:
    seen = "\n".join(m.content for m in run.conversation.messages if m.role != "assistant")
    blocks = [block for block in _CODE_BLOCK.findall(text) if block.strip() not in seen]
    return bool(blocks and defined_in("\n".join(blocks)) & defined_in(seen))
