"""Commands on plugins."""

from typing import Any

from chimera_lsp.plugins import BasePlugin
from chimera_lsp.server._commands._registry import Params, SessionParams, command
from chimera_lsp.server._host import Host
from chimera_lsp.server._slash import call_command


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
async def list_plugins(host: Host, params: Params) -> list[dict[str, Any]]:
    project = host.project
    await project.refresh()
    manager, errors = project.assembly.plugins, project.watcher.errors
    names = dict.fromkeys([*manager.plugins, *errors, *manager._unloaded.values()])
    return [_entry(name, manager.plugins.get(name), errors.get(name)) for name in names]


@command("plugin.load", _Named, from_words="name")
async def load(host: Host, params: _Named) -> dict[str, Any]:
    manager = host.project.assembly.plugins
    plugin = await host.project.change_plugins(lambda: manager.load(params.name))
    return _entry(plugin.name, plugin)


@command("plugin.unload", _Named, from_words="name")
async def unload(host: Host, params: _Named) -> None:
    manager = host.project.assembly.plugins
    await host.project.change_plugins(lambda: manager.unload(params.name))


@command("plugin.reload", _Named, from_words="name")
async def reload(host: Host, params: _Named) -> dict[str, Any]:
    manager = host.project.assembly.plugins
    plugin = await host.project.change_plugins(lambda: manager.reload(params.name))
    return _entry(plugin.name, plugin)


@command("command", _Call, from_words="name")
async def call(host: Host, params: _Call) -> Any:
    return await call_command(host.use_session(params.session_id), params.name, params.args)
