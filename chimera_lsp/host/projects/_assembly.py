"""Turns settings into what a turn needs: a provider, tools, hooks and permissions."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from chimera_lsp._system import secrets
from chimera_lsp.agent._run import Setup
from chimera_lsp.hooks._command import command_hook
from chimera_lsp.hooks._subscription import parse_event
from chimera_lsp.hooks.emitter import set_group
from chimera_lsp.host.projects._providers import Providers
from chimera_lsp.mcp._servers import McpServers
from chimera_lsp.permissions._policy import Policy
from chimera_lsp.permissions._remembered import RememberedRules
from chimera_lsp.permissions._rules import check_rule
from chimera_lsp.plugins._loader import Loader
from chimera_lsp.providers.base import Provider
from chimera_lsp.settings._layers import Layer
from chimera_lsp.settings._lines import Key
from chimera_lsp.settings._schema import Settings
from chimera_lsp.tools import AGENT_TOOLS
from chimera_lsp.tools._names import by_name, reserved_names
from chimera_lsp.tools._tool import Tool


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
        self.plugins = Loader(reserved_tools=reserved_names(self._built_in))
        self.hooks = self.plugins.hook_emitter
        self.mcp = McpServers(root, warn)
        self.remembered = RememberedRules(root)
        self.settings = Settings()
        self.providers = Providers(self.plugins)
        self._setups: dict[int, tuple[Settings, Setup]] = {}

    def apply(self, settings: Settings) -> None:
        if settings.api_key_env:
            secrets.register_variable(settings.api_key_env)
        if settings.hooks != self.settings.hooks:
            hooks = [command_hook(**dict(hook), cwd=self._root) for hook in settings.hooks]
            set_group(self.hooks, "settings", hooks)
        self.mcp.configure(settings.mcp_servers)
        self.settings, self._setups = settings, {}

    def setup(self, settings: Settings, provider: Provider) -> Setup:
        """`settings` are a session's. The same object comes back while nothing has changed."""
        tools = by_name(self._tools())
        _, setup = self._setups.get(id(settings), (None, None))
        if setup is None or setup.provider is not provider or setup.tools != tools:
            setup = Setup(
                provider=provider,
                tools=tools,
                hooks=self.hooks,
                permissions=self._permissions_for(settings),
                workspace=self._workspace,
                max_steps=settings.max_steps,
                max_cost=settings.max_cost,
                approval_timeout=settings.approval_timeout,
                settings=settings,
            )
            # The settings are kept too, so that no other object can take their id.
            self._setups[id(settings)] = settings, setup
        return setup

    def _tools(self) -> list[Tool]:
        return [*self._built_in, *self.plugins.tools, *self.mcp.tools]

    def _permissions_for(self, settings: Settings) -> Policy:
        remembered = self.remembered if self._workspace else None
        return Policy(settings.mode, **dict(settings.permissions), remembered=remembered)
