from chimera_lsp import tool
from chimera_lsp.env import Environment
from chimera_lsp.plugins import BasePlugin


@tool(read_only=True)
def recent_commits(env: Environment, count: int = 10) -> str:
    """List the subjects of the latest git commits, newest first."""
    return env.run_command(f"git log --format=%s --max-count={count}").output


def changelog(context, args):
    version = args or context.ask("Which version is this?")
    result = context.run(f"Add {version} to CHANGELOG.md. Use recent_commits to see what is new.")
    return {"version": version, "success": result.success}


class Changelog(BasePlugin):
    name = "changelog"
    version = "1.0.0"
    description = "Writes release notes from the git log."

    def activate(self, registry):
        registry.register_tool(recent_commits)
        registry.register_command("changelog", changelog)
