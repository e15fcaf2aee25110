"""Commands on plugins."""

from typing import Any

from chimera_lsp.host.slash._plugin_calls import call_command
from chimera_lsp.plugins import BasePlugin
from chimera_lsp.server._app import App
from chimera_lsp.server.commands._registry import Params, SessionParams, command


class _Named(Params):
    name: str


class _Call(SessionParams):
    name: str
    args: Any = None


def _entry(name: str, plugin: BasePlugin | None, error: object = None) -> dict[str, Any]:
    return {
        "name": name,
        "version": plugin and str(plugin.version),
        "description": plugin and str(plugin.description),
        "loaded": plugin is not None,
        "error": error and str(error),
    }


@command("plugin.list", Params)
async def list_plugins(app: App, params: Params) -> list[dict[str, Any]]:
    project = app.host.project
    await project.refresh()
    manager, errors = project.assembly.plugins, project.watcher.errors
    names = dict.fromkeys([*manager.plugins, *errors, *manager.unloaded.values()])
    return [_entry(name, manager.plugins.get(name), errors.get(name)) for name in names]


@command("plugin.load", _Named, from_words="name")
async def load(app: App, params: _Named) -> dict[str, Any]:
    manager = app.host.project.assembly.plugins
    plugin = await app.host.project.change_plugins(lambda: manager.load(params.name))
    return _entry(plugin.name, plugin)


@command("plugin.unload", _Named, from_words="name")
async def unload(app: App, params: _Named) -> None:
    manager = app.host.project.assembly.plugins
    await app.host.project.change_plugins(lambda: manager.unload(params.name))


@command("plugin.reload", _Named, from_words="name")
async def reload(app: App, params: _Named) -> dict[str, Any]:
    manager = app.host.project.assembly.plugins
    plugin = await app.host.project.change_plugins(lambda: manager.reload(params.name))
    return _entry(plugin.name, plugin)


@command("command", _Call, from_words="name")
async def call(app: App, params: _Call) -> Any:
    return await call_command(app.host.use_session(params.session_id), params.name, params.args)
