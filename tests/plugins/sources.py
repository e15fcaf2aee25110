"""Writes small plugins."""

import textwrap


def source(name, activate, top=""):
    return f"""\
from chimera_lsp.hooks.hook_types import HookOutput
from chimera_lsp.plugins import BasePlugin
{top}

class Plugin(BasePlugin):
    name = {name!r}

    def activate(self, registry):
{textwrap.indent(activate, " " * 8)}
"""


def saying(name, expression, top=""):
    """A plugin whose Stop hook shows the value of an expression."""
    hook = f"lambda hook: HookOutput(system_message={expression})"
    return source(name, f"registry.register_hook('Stop', {hook})", top)


def said(manager):
    output = manager.hook_emitter.emit_sync("Stop")
    assert output.warnings == ()
    return output.system_message


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path
