"""The class that every plugin extends."""

from chimera_lsp.plugins._registry import PluginRegistry


class BasePlugin:
    """Set `name`, and register what the plugin offers in `activate`."""

    name: str = ""
    version: str = "0.0.0"
    description: str = ""

    def activate(self, registry: PluginRegistry) -> None:
        """Called on load, and again on the same instance if its replacement fails to start."""

    def deactivate(self) -> None:
        """Release what `activate` acquired. Registrations are taken back without this."""
