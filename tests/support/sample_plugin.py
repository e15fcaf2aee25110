"""A plugin whose hook has a message for the user, and which has a command."""

SOURCE = """
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.hooks.hook_types import HookOutput
from chimera_lsp.plugins import BasePlugin


class Greeter(BasePlugin):
    name = "greeter"

    def activate(self, registry):
        greeting = HookOutput(system_message="Hello from a hook.")
        registry.register_hook(HookEvent.USER_PROMPT_SUBMIT, lambda hook: greeting)
        registry.register_command("wave", lambda context, args: "It waves back.")
"""


def install_greeter(home):
    (home / "plugins").mkdir(exist_ok=True)
    (home / "plugins" / "greeter.py").write_text(SOURCE)
