"""How an approval or question reads as a page."""

import json

from chimera_lsp._values.markdown import fenced
from chimera_lsp.host._requests import OpenRequest
from chimera_lsp.server.plain._diff_text import DiffText, ShownFile
from chimera_lsp.server.ui._actions import excerpt
from chimera_lsp.wire.types import ApprovalRequest, UserQuestion, WireRequest


def subject_of(request: WireRequest) -> str:
    if isinstance(request, UserQuestion):
        return excerpt(request.question)
    assert isinstance(request, ApprovalRequest)
    return excerpt(request.title if request.command is None else f"run {request.command}")


def request_text(entry: OpenRequest) -> tuple[str, str, list[ShownFile]]:
    """The page's file extension, its text, and where each file is in it."""
    request = entry.request
    if isinstance(request, UserQuestion):
        return "md", _question(request), []
    assert isinstance(request, ApprovalRequest)
    if not request.changes:
        return "md", _call(entry, request), []
    notes = [f"Chimera asks: {entry.heading}", "", *_facts(entry, request)]
    if sum(len(change.hunks) for change in request.changes) > 1:
        notes.append("Each hunk has code actions of its own.")
    sheet = DiffText(notes)
    files = [sheet.add(change, entry.label(change.path)) for change in request.changes]
    return "diff", sheet.text(), files


def _facts(entry: OpenRequest, request: ApprovalRequest) -> list[str]:
    facts = [request.reason]
    if request.unsaved_files:
        facts.append(f"Save {', '.join(request.unsaved_files)} first, or it will see older text.")
    if request.rules:
        facts.append(f"Allow always remembers {', '.join(request.rules)}.")
    facts += [f"{option.title}: {option.detail}" for option in entry.options if option.effect]
    return [*filter(None, facts), "To give a reason, type it on a new line."]


def _call(entry: OpenRequest, request: ApprovalRequest) -> str:
    if request.command is not None:
        wish, body = "run a command", fenced(request.command, "bash")
    else:
        arguments = json.dumps(request.tool_args, indent=2, ensure_ascii=False)
        wish, body = f"use {request.tool_name}", fenced(arguments, "json")
    return (
        "\n\n".join([f"# Chimera asks to {wish}", body, "\n".join(_facts(entry, request))]) + "\n\n"
    )


def _question(question: UserQuestion) -> str:
    parts = ["# Chimera asks", question.question]
    parts.append("\n".join(f"- {choice}" for choice in question.choices or ()))
    parts.append(question.detail or "")
    if question.kind == "question":
        parts.append("To answer in your own words, type them on a new line.")
    elif question.kind == "plan":
        parts.append("To have the plan changed, say how on a new line.")
    return "\n\n".join(filter(None, parts)) + "\n\n"
