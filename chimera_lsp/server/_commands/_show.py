"""The command that opens a page."""

from chimera_lsp._errors import ArgumentError, ChimeraError
from chimera_lsp.server._commands._registry import Params, command
from chimera_lsp.server._host import Host


class _Show(Params):
    request_id: str | None = None
    hunks: list[int] | None = None


@command("show", _Show)
async def show(host: Host, params: _Show) -> None:
    entries = host.editor.requests.by_id
    if params.request_id is None and params.hunks is not None:
        raise ArgumentError("'hunks' needs a 'requestId'.")
    if (request_id := params.request_id or next(iter(entries), None)) is None:
        await host.plain.replies.show()
    elif (entry := entries.get(request_id)) is None:
        raise ChimeraError("That request is no longer open.")
    elif params.hunks is None:
        await host.plain.requests.show(entry)
    else:
        host.plain.requests.choose_hunks(entry, params.hunks)
