"""The command that opens a page."""

from chimera_lsp._values.errors import ArgumentError, ChimeraError
from chimera_lsp.server._app import App
from chimera_lsp.server.commands._registry import SessionParams, command


class _Show(SessionParams):
    turn_id: str | None = None
    request_id: str | None = None
    hunks: list[int] | None = None


@command("show", _Show)
async def show(app: App, params: _Show) -> None:
    entries = app.editor.requests.by_id
    if params.request_id is None and params.hunks is not None:
        raise ArgumentError("'hunks' needs a 'requestId'.")
    if params.turn_id:
        session = await app.host.earlier_session(params.session_id)
        await app.plain.changes.show(session, params.turn_id, whole_session=False)
    elif (request_id := params.request_id or next(iter(entries), None)) is None:
        await app.plain.replies.show()
    elif (entry := entries.get(request_id)) is None:
        raise ChimeraError("That request is no longer open.")
    elif params.hunks is None:
        await app.plain.requests.show(entry)
    else:
        app.plain.requests.choose_hunks(entry, params.hunks)
