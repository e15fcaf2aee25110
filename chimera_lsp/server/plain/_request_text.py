"""How an approval or question reads as a page."""

import itertools
import json

from chimera_lsp._values.changes import split_lines
from chimera_lsp._values.markdown import fenced
from chimera_lsp.host._requests import OpenRequest
from chimera_lsp.server.ui._actions import excerpt
from chimera_lsp.wire.types import ApprovalRequest, UserQuestion, WireRequest

_DIFF_HEADER_LINES = 2


def subject_of(request: WireRequest) -> str:
    if isinstance(request, UserQuestion):
        return excerpt(request.question)
    assert isinstance(request, ApprovalRequest)
    return excerpt(request.title if request.command is None else f"run {request.command}")


def request_text(entry: OpenRequest) -> tuple[str, str, list[range]]:
    """The page's file extension, its text, and the lines of each hunk in it."""
    request = entry.request
    if isinstance(request, UserQuestion):
        return "md", _question(request), []
    assert isinstance(request, ApprovalRequest)
    if not request.changes:
        return "md", _call(request), []
    notes = [f"Chimera asks to use {request.title}", "", *_facts(request)]
    if sum(len(change.hunks) for change in request.changes) > 1:
        notes.append("Each hunk has code actions of its own.")
    lines = [f"# {line}".rstrip() + "\n" for line in "\n".join(notes).splitlines()] + ["\n"]
    hunks: list[range] = []
    for change in request.changes:
        diff = split_lines(change.diff(entry.label(change.path)))
        found = _runs_of_changes(diff[_DIFF_HEADER_LINES:], len(lines) + _DIFF_HEADER_LINES)
        hunks += found or [range(len(lines), len(lines) + len(diff))]
        lines += diff
    return "diff", "".join(lines) + "\n", hunks


def _runs_of_changes(lines: list[str], start: int) -> list[range]:
    runs = []
    for is_change, group in itertools.groupby(lines, lambda line: line[0] in "+-\\"):
        run = list(group)
        # The note of a missing final newline can also follow an unchanged line.
        if is_change and run[0][0] != "\\":
            runs.append(range(start, start + len(run)))
        start += len(run)
    return runs


def _facts(request: ApprovalRequest) -> list[str]:
    facts = [request.reason]
    if request.unsaved_files:
        facts.append(f"Save {', '.join(request.unsaved_files)} first, or it will see older text.")
    if request.rules:
        facts.append(f"Allow always remembers {', '.join(request.rules)}.")
    return [*filter(None, facts), "To give a reason, type it on a new line."]


def _call(request: ApprovalRequest) -> str:
    if request.command is not None:
        wish, body = "run a command", fenced(request.command, "bash")
    else:
        arguments = json.dumps(request.tool_args, indent=2, ensure_ascii=False)
        wish, body = f"use {request.tool_name}", fenced(arguments, "json")
    return "\n\n".join([f"# Chimera asks to {wish}", body, "\n".join(_facts(request))]) + "\n\n"


def _question(question: UserQuestion) -> str:
    parts = ["# Chimera asks", question.question]
    parts.append("\n".join(f"- {choice}" for choice in question.choices or ()))
    parts.append(question.detail or "")
    if question.kind == "question":
        parts.append("To answer in your own words, type them on a new line.")
    elif question.kind == "plan":
        parts.append("To have the plan changed, say how on a new line.")
    return "\n\n".join(filter(None, parts)) + "\n\n"
