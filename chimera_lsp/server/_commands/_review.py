"""Commands that begin a review and dismiss its findings."""

import os
from typing import Any

from chimera_lsp._errors import ArgumentError
from chimera_lsp.agent._attachments import Attachment
from chimera_lsp.server._client import named_path_of
from chimera_lsp.server._commands._registry import Params, command
from chimera_lsp.server._host import Host
from chimera_lsp.server._review import Review
from chimera_lsp.server._session import Job

_NOTHING_TO_REVIEW = {"status": "completed", "output": "", "findings": []}
_SUMMARY_CHARS = 600


class _Review(Params):
    uri: str | None = None
    wait: bool | None = None


class _Dismiss(Params):
    finding_id: str | None = None


@command("review", _Review, from_words="uri")
async def review(host: Host, params: _Review) -> dict[str, Any]:
    subject = _subject(host, params.uri) if params.uri else None
    session = host.new_session(subject.path if subject else host.project.root)
    work, job = Review(session, host.editor, host.findings), None
    try:
        job = await work.begin(subject)
    finally:
        if job is None:
            del host.sessions[session.id]
    result: dict[str, Any] = {"sessionId": session.id, "turnId": job and job.end.turn_id}
    if job is None:
        host.editor.client.show_message("There are no uncommitted changes to review.")
        return result | (_NOTHING_TO_REVIEW if params.wait else {})
    job.is_awaited = True  # Its findings are its answer, so it needs no page for a reply.
    host.editor.tasks.start(_conclude, host, session.id, job, None if params.wait else work)
    if params.wait:
        await job.wait()
        result |= {"status": job.end.status, "output": job.end.output, "findings": work.findings}
        result |= {"error": job.end.error} if job.end.error else {}
    return result


def _subject(host: Host, uri: str) -> Attachment:
    env, is_uri = host.project.env, uri.partition(":")[0].isalpha() and ":" in uri
    named = named_path_of(uri) if is_uri else env.workdir / os.path.expanduser(uri)
    if named is None:
        raise ArgumentError(f"'uri': '{uri}' is not a file. Save it first.")
    return Attachment(env._resolve(named), named=named)


async def _conclude(host: Host, session_id: str, job: Job, unseen: Review | None) -> None:
    await job.done.wait()
    host.sessions.pop(session_id, None)
    if unseen and job.end.status == "completed":
        count = len(unseen.findings)
        if count:
            summary = f"found {count} fault{'s' * (count > 1)}."
        else:
            # A small model may describe a fault in words and report none.
            summary = f"marked no line. {job.end.output[:_SUMMARY_CHARS]}".strip()
        host.editor.client.show_message(f"The review {summary}")


@command("review.dismiss", _Dismiss)
async def dismiss(host: Host, params: _Dismiss) -> None:
    host.findings.dismiss(params.finding_id)
