"""Every /command that a project has now. The user's own keep their names over built-in ones."""

import inspect

from chimera_lsp._system.threads import in_thread
from chimera_lsp.host.projects._project import Project
from chimera_lsp.host.slash._command import BUILT_IN, SlashCommand, key_of
from chimera_lsp.host.slash._markdown import from_markdown, user_prompts


async def slash_commands(project: Project) -> dict[str, SlashCommand]:
    await project.refresh()
    files = await in_thread(user_prompts)
    if accepted := project.trust.accepted:
        files |= accepted.within("commands")
    commands = BUILT_IN | {
        key_of(path.stem): from_markdown(path, content)
        for path, content in files.items()
        if path.suffix.lower() == ".md"
    }
    for name, function in project.assembly.plugins.commands.items():
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        commands[key_of(name)] = SlashCommand(summary, function)
    return commands
