"""Every /command that a project has now. The user's own keep their names over built-in ones."""

import inspect

from chimera_lsp._system.threads import in_thread
from chimera_lsp.host.projects._project import Project
from chimera_lsp.host.slash._command import BUILT_IN, SlashCommand, key_of
from chimera_lsp.host.slash._markdown import markdown_commands
from chimera_lsp.host.slash._skills import skill_commands


async def slash_commands(project: Project) -> dict[str, SlashCommand]:
    await project.refresh()
    claude_code = project.assembly.settings.claude_code
    commands = BUILT_IN | await skill_commands(project)
    commands |= await in_thread(markdown_commands, project.trust.accepted, claude_code)
    for name, function in project.assembly.plugins.commands.items():
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        commands[key_of(name)] = SlashCommand(summary, function)
    return commands
