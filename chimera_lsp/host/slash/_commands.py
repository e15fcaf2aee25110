"""Finds the command that a prompt names, and runs it."""

import inspect
import json
import os
import re
from dataclasses import replace

import anyio

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values.errors import ArgumentError, ChimeraError
from chimera_lsp._values.validation import suggestion
from chimera_lsp.agent._run import Tally
from chimera_lsp.agent.prompt._attachments import Prompt
from chimera_lsp.host.projects._project import Project
from chimera_lsp.host.sessions._job import Job
from chimera_lsp.host.sessions._session import Session
from chimera_lsp.host.slash._command import SlashCommand, key_of
from chimera_lsp.host.slash._markdown import from_markdown, user_prompts
from chimera_lsp.host.slash._plugin_calls import call_command
from chimera_lsp.wire.types import TextDelta, TurnBegin, TurnEnd

_INVOCATION = re.compile(r"\s*/([\w\u0300-\u036f:.-]+)(?:\s+(.*))?", re.DOTALL)


async def slash_commands(project: Project) -> dict[str, SlashCommand]:
    await project.refresh()
    files = await in_thread(user_prompts)
    if accepted := project.trust.accepted:
        files |= accepted.within("commands")
    commands = {
        key_of(path.stem): from_markdown(path, content)
        for path, content in files.items()
        if path.suffix.lower() == ".md"
    }
    for name, function in project.assembly.plugins.commands.items():
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        commands[key_of(name)] = SlashCommand(summary, function)
    return commands


async def submit(session: Session, prompt: Prompt) -> Job:
    """Begin or join a turn with the prompt, or with the command that it names."""
    invocation = _INVOCATION.fullmatch(prompt.text)
    if invocation is None:
        return session.submit(prompt)
    name, rest = invocation[1], (invocation[2] or "").strip()
    commands = await slash_commands(session.project)
    if (command := commands.get(key_of(name))) is None:
        if os.path.exists(f"/{name}"):
            return session.submit(prompt)
        if any(
            key_of(p.stem) == key_of(name) for p in session.project.trust.current.within("commands")
        ):
            raise ChimeraError(f"/{name} is this project's command. Trust the project to use it.")
        raise ArgumentError(f"'prompt': there is no command /{name}. {suggestion(name, commands)}")
    if command.problem:
        raise ChimeraError(command.problem)
    if not isinstance(command.body, str):
        return _run_as_turn(session, prompt, name, rest)
    body = command.body if "$ARGUMENTS" in command.body else f"{command.body}\n\n$ARGUMENTS"
    return session.submit(replace(prompt, expansion=body.replace("$ARGUMENTS", rest).strip()))


def _run_as_turn(session: Session, prompt: Prompt, name: str, args: str) -> Job:
    scope, end = anyio.CancelScope(), TurnEnd(Tally().turn_id, status="cancelled")

    async def work() -> None:
        session.wire.send(TurnBegin(end.turn_id, prompt.text))
        try:
            with scope:
                result = await call_command(session, name, args)
                if result is not None:
                    is_text = isinstance(result, str)
                    end.output = result if is_text else json.dumps(result, ensure_ascii=False)
                    session.wire.send(TextDelta(end.output))
                end.status = "completed"
        except ChimeraError as error:
            end.status, end.error = "failed", str(error)
        finally:
            session.wire.send(end)

    job = Job(end, scope.cancel)
    session.start(job, work)
    return job
