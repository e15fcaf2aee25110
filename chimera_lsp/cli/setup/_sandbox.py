"""Leads a user whose sandbox is off to turning it on."""

from chimera_lsp._system.folders import config_folder
from chimera_lsp.sandbox._availability import why_unavailable
from chimera_lsp.settings._layers import CONFIG_FILE


def sandbox_advice() -> str:
    advice = (
        f"With `sandbox = true` in {config_folder() / CONFIG_FILE}, commands run confined and most "
        "no longer ask."
    )
    problem = why_unavailable()
    return f"{advice} {problem or 'The approval of a command also offers to turn it on.'}"
