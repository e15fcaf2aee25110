"""Commands that show and take back what turns did to files."""

from typing import Any

from chimera_lsp._system.threads import in_thread
from chimera_lsp.host.changes import _rewind, _undo
from chimera_lsp.host.changes._report import Outcome
from chimera_lsp.host.changes._view import RecordedChange, changes_of
from chimera_lsp.server._app import App
from chimera_lsp.server.buffers._change_params import change_params
from chimera_lsp.server.commands._registry import SessionParams, command


class _Changes(SessionParams):
    turn_id: str | None = None
    all: bool | None = None


class _Undo(SessionParams):
    turn_id: str | None = None
    path: str | None = None
    hunks: list[int] | None = None


class _Rewind(SessionParams):
    turn_id: str
    files: bool | None = None


@command("changes", _Changes, from_words="turnId")
async def changes(app: App, params: _Changes) -> dict[str, Any]:
    session = await app.host.earlier_session(params.session_id)
    found = await changes_of(session, params.turn_id, whole_session=bool(params.all))
    uris = {
        each.change.path: app.editor.documents.uri_of(each.change.path) for each in found.changes
    }

    def spelt(recorded: RecordedChange) -> dict[str, Any]:
        change = recorded.change
        shape = change_params(change, uris[change.path], session.env.label)
        for hunk in shape["hunks"]:
            hunk["undone"] = hunk["index"] in recorded.undone_hunks
        return shape | {
            "undone": recorded.is_undone,
            "duringCommand": change.during_command,
            "turnIds": recorded.turn_ids,
        }

    return {
        "sessionId": session.id,
        "turnId": found.turn_id,
        "changes": await in_thread(list, map(spelt, found.changes)),
        "notes": found.notes,
    }


@command("undo", _Undo, from_words="path")
async def undo(app: App, params: _Undo) -> dict[str, Any]:
    session = await app.host.earlier_session(params.session_id)
    outcome = await _undo.undo(session, params.turn_id, params.path, params.hunks)
    return {"turnId": outcome.turn_id, **_told(app, outcome)}


@command("redo", SessionParams)
async def redo(app: App, params: SessionParams) -> dict[str, Any]:
    outcome = await _undo.redo(await app.host.earlier_session(params.session_id))
    return {"turnId": outcome.turn_id, **_told(app, outcome)}


@command("session.rewind", _Rewind, from_words="turnId")
async def rewind(app: App, params: _Rewind) -> dict[str, Any]:
    session = await app.host.earlier_session(params.session_id)
    done = await _rewind.rewind(app.host, session, params.turn_id, files=params.files is not False)
    return {"sessionId": done.session.id, "prompt": done.prompt, **_told(app, done.outcome)}


def _told(app: App, outcome: Outcome) -> dict[str, Any]:
    if "chat" not in app.editor.client.flags:
        app.editor.client.show_message(outcome.message, "warning" if outcome.conflicts else "info")
    return {
        "restored": [str(path) for path in outcome.restored],
        "conflicts": [str(path) for path in outcome.conflicts],
        "message": outcome.message,
    }
