"""Commands that begin a review and dismiss its findings."""

from typing import Any

from chimera_lsp._values.errors import ArgumentError
from chimera_lsp.agent.prompt._attachments import Attachment
from chimera_lsp.host.review._finding import Finding
from chimera_lsp.host.review._review import NOTHING_TO_REVIEW, Review, subject_named
from chimera_lsp.host.sessions._job import Job
from chimera_lsp.server._app import App
from chimera_lsp.server.commands._registry import Params, command
from chimera_lsp.server.rpc._client import named_path_of

_NO_FINDINGS = {"status": "completed", "output": "", "findings": []}
_SUMMARY_CHARS = 600


class _Review(Params):
    uri: str | None = None
    wait: bool | None = None


class _Dismiss(Params):
    finding_id: str | None = None


@command("review", _Review, from_words="uri")
async def review(app: App, params: _Review) -> dict[str, Any]:
    subject = _subject(app, params.uri) if params.uri else None
    session = app.host.new_session(subject.path if subject else app.host.project.root)
    work, job = Review(session, app.findings), None
    try:
        job = await work.begin(subject)
    finally:
        if job is None:
            del app.host.sessions[session.id]
    result: dict[str, Any] = {"sessionId": session.id, "turnId": job and job.end.turn_id}
    if job is None:
        app.editor.client.show_message(NOTHING_TO_REVIEW)
        return result | (_NO_FINDINGS if params.wait else {})
    job.is_awaited = True  # Its findings are its answer, so it needs no page for a reply.
    app.editor.tasks.start(_conclude, app, session.id, job, None if params.wait else work)
    if params.wait:
        await job.wait()
        findings = [_described(app, finding) for finding in work.findings]
        result |= {"status": job.end.status, "output": job.end.output, "findings": findings}
        result |= {"error": job.end.error} if job.end.error else {}
    return result


def _described(app: App, finding: Finding) -> dict[str, Any]:
    return {
        "uri": app.editor.documents.uri_of(finding.path),
        "path": str(finding.path),
        "line": finding.line,
        "range": app.findings.first_ranges[finding],
        "severity": finding.severity,
        "message": finding.message,
    }


def _subject(app: App, uri: str) -> Attachment:
    env, is_uri = app.host.project.env, uri.partition(":")[0].isalpha() and ":" in uri
    named = named_path_of(uri) if is_uri else uri
    if named is None:
        raise ArgumentError(f"'uri': '{uri}' is not a file. Save it first.")
    return subject_named(named, env)


async def _conclude(app: App, session_id: str, job: Job, unseen: Review | None) -> None:
    await job.done.wait()
    app.host.sessions.pop(session_id, None)
    if unseen and job.end.status == "completed":
        count = len(unseen.findings)
        if count:
            summary = f"found {count} fault{'s' * (count > 1)}."
        else:
            # A small model may describe a fault in words and report none.
            summary = f"marked no line. {job.end.output[:_SUMMARY_CHARS]}".strip()
        app.editor.client.show_message(f"The review {summary}")


@command("review.dismiss", _Dismiss)
async def dismiss(app: App, params: _Dismiss) -> None:
    app.findings.dismiss(params.finding_id)
