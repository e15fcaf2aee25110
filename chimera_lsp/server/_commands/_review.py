"""Commands that begin a review and dismiss its findings."""

from typing import Any

from chimera_lsp._errors import ArgumentError
from chimera_lsp.server._client import path_of
from chimera_lsp.server._commands._registry import Params, command
from chimera_lsp.server._host import Host
from chimera_lsp.server._review import Review
from chimera_lsp.server._session import Job


class _Review(Params):
    uri: str | None = None
    wait: bool | None = None


class _Dismiss(Params):
    finding_id: str | None = None


@command("review", _Review, from_words="uri")
async def review(host: Host, params: _Review) -> dict[str, Any]:
    path = None
    if params.uri:
        is_uri = params.uri.partition(":")[0].isalpha() and ":" in params.uri
        path = path_of(params.uri) if is_uri else host.project.env._resolve(params.uri)
        if path is None:
            raise ArgumentError(f"'uri': '{params.uri}' is not a file. Save it first.")
    session = host.new_session(path or host.project.root)
    work, job = Review(session, host.editor, host.findings), None
    try:
        job = await work.begin(path)
    finally:
        if job is None:
            del host.sessions[session.id]
    result: dict[str, Any] = {"sessionId": session.id, "turnId": job and job.end.turn_id}
    if job is None:
        host.editor.client.show_message("There are no uncommitted changes to review.")
        return result | ({"status": "completed", "findings": []} if params.wait else {})
    job.is_awaited = True  # Its findings are its answer, so it needs no page for a reply.
    host.editor.tasks.start(_conclude, host, session.id, job, None if params.wait else work)
    if params.wait:
        await job.wait()
        result |= {"status": job.end.status, "findings": work.findings}
        result |= {"error": job.end.error} if job.end.error else {}
    return result


async def _conclude(host: Host, session_id: str, job: Job, unseen: Review | None) -> None:
    await job.done.wait()
    host.sessions.pop(session_id, None)
    if unseen and job.end.status == "completed":
        count = len(unseen.findings)
        found = {0: "nothing", 1: "1 fault"}.get(count, f"{count} faults")
        host.editor.client.show_message(f"The review found {found}.")


@command("review.dismiss", _Dismiss)
async def dismiss(host: Host, params: _Dismiss) -> None:
    host.findings.dismiss(params.finding_id)
