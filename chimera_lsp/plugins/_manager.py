"""The small public face of a Loader."""

from collections.abc import Callable, Iterable
from typing import Any

from chimera_lsp.auth.manager import AuthManager
from chimera_lsp.env._backend import StrPath
from chimera_lsp.hooks.emitter import HookEmitter
from chimera_lsp.plugins._loader import Loader
from chimera_lsp.plugins._plugin import BasePlugin
from chimera_lsp.tools._tool import Tool


class PluginManager:
    """Its methods block. A plugin's failure is a PluginError, and leaves things as they were."""

    def __init__(
        self,
        hook_emitter: HookEmitter | None = None,
        auth_manager: AuthManager | None = None,
        *,
        folders: Iterable[StrPath] | None = None,
        reserved_tools: Iterable[str] = (),
    ) -> None:
        self._loader = Loader(
            hook_emitter, auth_manager, folders=folders, reserved_tools=reserved_tools
        )
        self.hook_emitter = self._loader.hook_emitter
        self.auth_manager = self._loader.auth_manager

    @property
    def plugins(self) -> dict[str, BasePlugin]:
        return self._loader.plugins

    @property
    def tools(self) -> list[Tool]:
        return self._loader.tools

    @property
    def commands(self) -> dict[str, Callable[..., Any]]:
        return self._loader.commands

    def discover(self) -> list[str]:
        """The names of the entry points, files and packages that `load` takes. Imports nothing."""
        return self._loader.discover()

    def load_plugin(self, plugin: BasePlugin) -> BasePlugin:
        """Activate an instance."""
        return self._loader.load_plugin(plugin)

    def load(self, name: str) -> BasePlugin:
        """Load by the name of the plugin, its file or its entry point, unless it is loaded."""
        return self._loader.load(name)

    def unload(self, name: str) -> None:
        """Take back all that the plugin registered, even if its `deactivate` fails."""
        self._loader.unload(name)

    def reload(self, name: str) -> BasePlugin:
        """Replace a plugin with a new instance, made from its source as it is on disk now."""
        return self._loader.reload(name)
