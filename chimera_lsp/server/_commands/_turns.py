"""Commands that begin, steer, answer and stop a turn."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from chimera_lsp import _limits
from chimera_lsp._errors import ArgumentError
from chimera_lsp._threads import in_thread
from chimera_lsp._validation import suggestion
from chimera_lsp.agent._attachments import Attachment, Prompt
from chimera_lsp.server import _slash
from chimera_lsp.server._client import named_path_of, path_of
from chimera_lsp.server._commands._registry import Params, SessionParams, command
from chimera_lsp.server._host import Host
from chimera_lsp.wire.types import (
    ApprovalRequest,
    ApprovalResponse,
    UserAnswer,
    UserQuestion,
)

_MOST_COMPLETIONS = 50
_FILES_COMPLETED_FROM = 50_000


class _Position(Params):
    line: int = Field(ge=0)
    character: int = Field(default=0, ge=0)


class _Range(Params):
    start: _Position
    end: _Position

    def lines(self) -> tuple[int, int] | None:
        """Counted from 1. A selection that ends at the start of a line leaves that line out."""
        if self.start == self.end:
            return None
        return self.start.line + 1, max(
            self.start.line + 1, self.end.line + (self.end.character > 0)
        )


class _ContextItem(Params):
    uri: str
    range: _Range | None = None


class _Run(SessionParams):
    prompt: str = Field(max_length=_limits.PROMPT_CHARS)
    context: list[_ContextItem] | None = None
    wait: bool | None = None

    @field_validator("prompt")
    @classmethod
    def _is_not_blank(cls, prompt: str) -> str:
        if not prompt.strip():
            raise ValueError("it is empty")
        return prompt


class _Respond(SessionParams):
    request_id: str
    approved: bool | None = None
    reason: str | None = None
    remember: bool | None = None
    hunks: list[int] | None = None
    answer: str | None = None


class _Complete(Params):
    prefix: str


@command("run", _Run, from_words="prompt")
async def run(host: Host, params: _Run) -> dict[str, Any]:
    attachments = tuple(_attachment(host, item) for item in params.context or ())
    near = next((each.path for each in attachments if each.text is None), None)
    session = host.use_session(params.session_id, near)
    job = await _slash.submit(session, Prompt(params.prompt, attachments))
    result: dict[str, Any] = {"sessionId": session.id, "turnId": job.end.turn_id}
    if params.wait:
        await job.wait()
        end = job.end
        result |= {"status": end.status, "output": end.output, "steps": end.steps}
        result |= {"changedFiles": end.changed_files, **({"error": end.error} if end.error else {})}
    return result


def _attachment(host: Host, item: _ContextItem) -> Attachment:
    lines = item.range.lines() if item.range else None
    if path := path_of(item.uri):
        return Attachment(path, lines, named=named_path_of(item.uri))
    if document := host.editor.documents.by_uri.get(item.uri):
        return Attachment(Path(item.uri), lines, document.text)
    raise ArgumentError(f"'context': '{item.uri}' is neither a file URI nor an open document.")


@command("cancel", SessionParams)
async def cancel(host: Host, params: SessionParams) -> bool:
    if params.session_id:
        return host.find_session(params.session_id).cancel()
    if host.current and host.current.cancel():
        return True
    # With the default session idle, whatever still runs must be what is meant.
    return any([session.cancel() for session in host.sessions.values()])  # noqa: C419


@command("pending", Params)
async def pending(host: Host, params: Params) -> list[dict[str, Any]]:
    return [entry.params for entry in host.editor.requests.by_id.values()]


@command("respond", _Respond)
async def respond(host: Host, params: _Respond) -> bool:
    requests = host.editor.requests
    if (entry := requests.by_id.get(params.request_id)) is None:
        return False
    if isinstance(entry.request, ApprovalRequest):
        return requests.answer(_approval(entry.request, params))
    assert isinstance(entry.request, UserQuestion)
    return requests.answer(_answer(entry.request, params))


def _approval(request: ApprovalRequest, params: _Respond) -> ApprovalResponse:
    count = sum(len(change.hunks) for change in request.changes)
    if any(not 0 <= index < count for index in params.hunks or ()):
        raise ArgumentError(f"'hunks': this request has {count}, counted from 0.")
    return ApprovalResponse(
        request.request_id,
        approved=bool(params.approved),
        reason=params.reason or "",
        remember=bool(params.remember),
        hunks=params.hunks,
    )


def _answer(question: UserQuestion, params: _Respond) -> UserAnswer:
    answer, choices = params.answer or "", question.choices or []
    if question.kind != "question" and answer and answer not in choices:
        raise ArgumentError(f"'answer' must be one of the choices. {suggestion(answer, choices)}")
    return UserAnswer(question.request_id, answer)


@command("complete", _Complete, from_words="prefix")
async def complete(host: Host, params: _Complete) -> list[dict[str, str]]:
    sigil, typed, project = params.prefix[:1], params.prefix[1:].casefold(), host.project
    if sigil == "/":
        commands = await _slash.slash_commands(project)
        names = _best_matches(typed, list(commands))
        return [{"text": f"/{name}", "detail": commands[name].description} for name in names]
    if sigil != "@":
        raise ArgumentError("'prefix' must begin with @ or /.")
    found = await project.env._list_files(
        project.root, None, hides=lambda path: False, limit=_FILES_COMPLETED_FROM
    )
    paths = await in_thread(_best_matches, typed.strip('"'), found.lines)
    return [{"text": f'@"{path}"' if " " in path else f"@{path}", "detail": ""} for path in paths]


def _best_matches(typed: str, names: list[str]) -> list[str]:
    def rank(name: str) -> tuple[bool, bool, int]:
        folded = name.casefold()
        base = folded.rpartition("/")[2]
        return not folded.startswith(typed), not base.startswith(typed), len(name)

    matches = (name for name in names if typed in name.casefold())
    return sorted(matches, key=rank)[:_MOST_COMPLETIONS]
