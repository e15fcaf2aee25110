"""A form of write_file in plain text, which small models manage where they garble JSON."""

import re
import uuid
from dataclasses import replace

from chimera_lsp._values.changes import same_content
from chimera_lsp._values.messages import Response, ToolCall
from chimera_lsp.agent._run import Run
from chimera_lsp.agent.prompt._definitions import defined_in

FORM = (
    "To change a short file, begin your reply with SAVE and its path, then all of its new text in "
    "a code block:\nSAVE path\n```\nthe whole file\n```"
)

_HEADING = re.compile(r"^[#*` ]*SAVE[:*` ]+(?:[\"']?)([^\n`*\"']+?)[\"'`*: ]*$", re.MULTILINE)
# Any block is taken whole, so a heading inside one is never met.
_BLOCK = re.compile(
    rf"(?:{_HEADING.pattern}\n+)?^(`{{3,}}|~{{3,}})[^\n]*\n((?:.*\n)*?)(?:\2 *$|(.*\Z))",
    re.MULTILINE,
)
_PROSE_FILE = re.compile(r"\.(?:md|mdx|markdown|txt)$", re.IGNORECASE)


def with_plain_edits(reply: Response, prompt: str, run: Run) -> Response:
    """The reply with each SAVE block as a call, which is then judged like any other."""
    content = reply.content.replace("\r\n", "\n").lstrip()
    # After other words, a block may be only an example.
    if reply.tool_calls or reply.stop_reason != "end" or not _HEADING.match(content):
        return reply
    calls, given = [], text_given(run)

    def take(block: re.Match[str]) -> str:
        path, fence, text, unclosed = block.groups()
        if not path or unclosed is not None or _is_quoted(path, given):
            return block[0]
        following = _HEADING.split(content[block.end() :], maxsplit=1)[0]
        if f"\n{fence}" in f"\n{text}" or (_PROSE_FILE.search(path) and fence in following):
            return block[0]  # The file has blocks of its own, so its end is unclear.
        arguments = {"path": path, "content": text}
        error = _only_a_part(path, text, prompt, run)
        calls.append(ToolCall(f"call_{uuid.uuid4().hex[:12]}", "write_file", arguments, error))
        return ""

    words = _BLOCK.sub(take, content).strip()
    return replace(reply, content=words, tool_calls=calls) if calls else reply


def tries_to_save(text: str, run: Run) -> bool:
    """Whether it has a SAVE that is neither a quote nor a recap of what the file now holds."""

    def unless_a_recap(block: re.Match[str]) -> str:
        path, _, shown, _ = block.groups()
        return "" if path and same_content(shown, _known_text(path, run)) else block[0]

    headings = _HEADING.finditer(_BLOCK.sub(unless_a_recap, text.replace("\r\n", "\n")))
    return any(each[0] not in text_given(run) for each in headings)


def text_given(run: Run) -> str:
    """All that the model could be quoting."""
    conversation = run.conversation
    messages = (each.content for each in conversation.messages if each.role != "assistant")
    return "\n".join([*conversation.root_rules.values(), *messages])


def _is_quoted(path: str, given: str) -> bool:
    """The heading comes from a file, a result or a prompt, where it is only data."""
    return re.search(rf"SAVE\W+{re.escape(path.removeprefix('./'))}(?![\w.])", given) is not None


def _known_text(path: str, run: Run) -> str | None:
    return run.conversation.seen.known_text(run.env.resolve(path.replace("\0", "")))


def _only_a_part(path: str, text: str, prompt: str, run: Run) -> str | None:
    known = _known_text(path, run) or ""
    if lost := sorted(name for name in defined_in(known) - defined_in(text) if name not in prompt):
        return (
            f"Nothing was written: that text lacks {', '.join(lost)}, which {path} has. "
            "Give the whole file, or use edit_file."
        )
    return None
