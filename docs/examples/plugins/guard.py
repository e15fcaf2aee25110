import re

from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.hooks.hook_types import HookOutput
from chimera_lsp.plugins import BasePlugin

DESTRUCTIVE = re.compile(r"\brm\s+-\w*[rR]|\bgit\s+(reset\s+--hard|clean\b|push\b.*--force)")


def refuse_destructive(hook):
    if found := DESTRUCTIVE.search(hook.tool_input.get("command", "")):
        return HookOutput(continue_execution=False, reason=f"`{found[0]}` is not allowed here.")
    return None


class Guard(BasePlugin):
    name = "guard"
    description = "Refuses destructive shell commands."

    def activate(self, registry):
        registry.register_hook(
            HookEvent.PRE_TOOL_USE, refuse_destructive, matcher="bash", required=True
        )
