"""Turns settings into what a turn needs: a provider, tools, hooks and permissions."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from chimera_lsp import _secrets
from chimera_lsp._threads import in_thread
from chimera_lsp.agent._run import Setup
from chimera_lsp.hooks._command import parse_event, subscribe_command_hook
from chimera_lsp.mcp._servers import McpServers
from chimera_lsp.permissions import Permissions
from chimera_lsp.permissions._remembered import RememberedRules
from chimera_lsp.permissions._rules import check_rule
from chimera_lsp.plugins import PluginManager
from chimera_lsp.providers._create import provider_from_settings
from chimera_lsp.providers.base import Provider
from chimera_lsp.settings._layers import Layer
from chimera_lsp.settings._lines import Key
from chimera_lsp.settings._schema import Settings
from chimera_lsp.tools import AGENT_TOOLS
from chimera_lsp.tools._tool import Tool

_PROVIDER_SETTINGS = ("provider", "model", "base_url", "api_key_env", "context_window")


def checked(layer: Layer) -> Layer:
    """The layer, with the problems that its schema alone cannot see."""
    return layer.with_problems(_problems(layer.settings))


def _problems(settings: Settings) -> Iterator[tuple[Key, str]]:
    for kind, rules in settings.permissions:
        for index, rule in enumerate(rules):
            if message := check_rule(rule):
                yield ("permissions", kind, index), message
    for index, hook in enumerate(settings.hooks):
        try:
            parse_event(hook.event)
        except ValueError as error:
            yield ("hooks", index, "event"), str(error)


class Assembly:
    """One project's parts. Each is rebuilt only when what it is made from changes."""

    def __init__(
        self,
        root: Path,
        workspace: tuple[Path, ...],
        extra_tools: Sequence[Tool],
        warn: Callable[[str], None],
    ) -> None:
        self._root = root
        self._workspace = workspace
        self._built_in = [*AGENT_TOOLS, *extra_tools]
        self.plugins = PluginManager(reserved_tools=[tool.name for tool in self._built_in])
        self.hooks = self.plugins.hook_emitter
        self.mcp = McpServers(root, warn)
        self.remembered = RememberedRules(root)
        self.settings = Settings()
        self.provider: Provider | None = None
        self._provider_key: object = None
        self._retired: list[Provider] = []
        self._permissions = self._permissions_for(self.settings)
        self._command_hooks: list[str] = []
        self._setup: Setup | None = None

    def apply(self, settings: Settings) -> None:
        if settings.api_key_env:
            _secrets.register_variable(settings.api_key_env)
        if settings.hooks != self.settings.hooks:
            for subscription in self._command_hooks:
                self.hooks.off(subscription)
            self._command_hooks = [
                subscribe_command_hook(self.hooks, **dict(hook), cwd=self._root)
                for hook in settings.hooks
            ]
        self.mcp.configure(settings.mcp_servers)
        self._permissions = self._permissions_for(settings)
        self.settings, self._setup = settings, None

    async def setup(self) -> Setup:
        provider = await self.current_provider()
        tools = {tool.name: tool for tool in self._tools()}
        setup, settings = self._setup, self.settings
        if setup is None or setup.provider is not provider or setup.tools != tools:
            setup = self._setup = Setup(
                provider=provider,
                tools=tools,
                hooks=self.hooks,
                permissions=self._permissions,
                workspace=self._workspace,
                max_steps=settings.max_steps,
                max_cost=settings.max_cost,
                approval_timeout=settings.approval_timeout,
            )
        return setup

    async def current_provider(self) -> Provider:
        while self.provider is None or self._provider_key != self._key():
            self.forget_provider()
            key, auth = self._key(), self.plugins.auth_manager
            provider = await in_thread(provider_from_settings, self.settings, auth)
            if self.provider is None:
                self.provider, self._provider_key = provider, key
        return self.provider

    def forget_provider(self) -> None:
        """Have the next turn choose anew, as a key may have been stored since."""
        if self.provider:
            self._retired.append(self.provider)
        self.provider = None

    async def close_retired_providers(self) -> None:
        """Call when no turn can be using them."""
        retired, self._retired = self._retired, []
        for provider in retired:
            await provider.aclose()

    def _key(self) -> object:
        chosen = [getattr(self.settings, name) for name in _PROVIDER_SETTINGS]
        return chosen, self.plugins._revision

    def _tools(self) -> list[Tool]:
        return [*self._built_in, *self.plugins.tools, *self.mcp.tools]

    def _permissions_for(self, settings: Settings) -> Permissions:
        remembered = self.remembered if self._workspace else None
        return Permissions(settings.mode, **dict(settings.permissions), remembered=remembered)
