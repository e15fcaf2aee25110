"""Commands that turn what is typed or shown into files."""

from typing import Any

from pydantic import Field

from chimera_lsp._system.threads import in_thread
from chimera_lsp.host._places import place_named
from chimera_lsp.server._app import App
from chimera_lsp.server.commands._registry import Params, SessionParams, command

_MOST_NAMES = 1000


class _Complete(Params):
    prefix: str


class _Locate(SessionParams):
    names: list[str] = Field(max_length=_MOST_NAMES)


@command("complete", _Complete, from_words="prefix")
async def complete(app: App, params: _Complete) -> list[dict[str, str]]:
    return await app.host.completions.of(app.host.project, params.prefix)


@command("locate", _Locate)
async def locate(app: App, params: _Locate) -> list[dict[str, Any] | None]:
    host, uri_of = app.host, app.editor.documents.uri_of
    session = host.find_session(params.session_id) if params.session_id else host.current
    env = session.env if session else host.project.env
    places = await in_thread(lambda: [place_named(name, env) for name in params.names])
    return [place and {"uri": uri_of(place[0]), "line": place[1]} for place in places]
