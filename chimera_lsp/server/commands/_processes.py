"""Commands on what runs in the background."""

from typing import Any

from chimera_lsp.host._processes import find_process, list_processes
from chimera_lsp.server._app import App
from chimera_lsp.server.commands._registry import Params, command
from chimera_lsp.server.ui._notifications import spelt


class _Named(Params):
    process_id: str


@command("process.list", Params)
async def list_all(app: App, params: Params) -> list[dict[str, Any]]:
    return [spelt(summary) for summary in list_processes(app.host)]


@command("process.output", _Named, from_words="processId")
async def output(app: App, params: _Named) -> dict[str, str]:
    return {"text": find_process(app.host, params.process_id).printout.recent()}


@command("process.stop", _Named, from_words="processId")
async def stop(app: App, params: _Named) -> bool:
    return await find_process(app.host, params.process_id).stop()
