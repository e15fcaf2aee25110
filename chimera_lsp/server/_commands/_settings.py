"""Commands on settings, trust and remembered rules."""

from typing import Any

from pydantic import ConfigDict

from chimera_lsp._threads import in_thread
from chimera_lsp.server._commands._registry import Params, command
from chimera_lsp.server._host import Host


class _AnySettings(Params):
    model_config = ConfigDict(extra="allow")


class _Trust(Params):
    trusted: bool


class _Rule(Params):
    rule: str


@command("status", Params)
async def status(host: Host, params: Params) -> dict[str, Any]:
    return await host.status.fresh()


@command("configure", _AnySettings)
async def configure(host: Host, params: _AnySettings) -> dict[str, Any]:
    host.settings.configure(params.model_extra or {})
    return await host.status.fresh()


@command("models", Params)
async def models(host: Host, params: Params) -> list[str]:
    return await (await host.project.setup()).provider.list_models()


@command("trust", _Trust)
async def trust(host: Host, params: _Trust) -> dict[str, Any]:
    project = host.project
    await project.refresh()
    if project.trust.current.contents:
        project.decide_trust(project.trust.current, params.trusted)
    return await host.status.fresh()


@command("rules.list", Params)
async def list_rules(host: Host, params: Params) -> list[str]:
    return list(await in_thread(host.project.assembly.remembered.list))


@command("rules.forget", _Rule, from_words="rule")
async def forget_rule(host: Host, params: _Rule) -> bool:
    return await in_thread(host.project.assembly.remembered.forget, params.rule)
