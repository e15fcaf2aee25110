"""Commands that run as /name in a prompt: a plugin's functions, and Markdown prompts."""

import codecs
import contextlib
import inspect
import json
import logging
import os
import re
import unicodedata
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import anyio

from chimera_lsp import _limits
from chimera_lsp._changes import plain
from chimera_lsp._errors import ArgumentError, ChimeraError, describe
from chimera_lsp._folders import config_folder
from chimera_lsp._threads import call_user_code, in_thread
from chimera_lsp._validation import suggestion
from chimera_lsp.agent._attachments import Prompt
from chimera_lsp.agent._run import Tally
from chimera_lsp.agent._turn import AgentResult
from chimera_lsp.plugins import CommandContext
from chimera_lsp.server._project import Project
from chimera_lsp.server._session import Job, Session
from chimera_lsp.wire.types import Notice, TextDelta, TurnBegin, TurnEnd, UserQuestion

T = TypeVar("T")

_log = logging.getLogger(__name__)

_INVOCATION = re.compile(r"\s*/([\w\u0300-\u036f:.-]+)(?:\s+(.*))?", re.DOTALL)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^description[ \t]*:[ \t]*(\S.*)", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class SlashCommand:
    description: str
    body: str | Callable[..., Any]
    problem: str | None = None
    """Why it cannot run."""


async def slash_commands(project: Project) -> dict[str, SlashCommand]:
    await project.refresh()
    files = await in_thread(_user_prompts)
    if accepted := project.trust.accepted:
        files |= accepted.within("commands")
    commands = {
        _key(path.stem): _from_markdown(path, content)
        for path, content in files.items()
        if path.suffix.lower() == ".md"
    }
    for name, function in project.assembly.plugins.commands.items():
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        commands[_key(name)] = SlashCommand(summary, function)
    return commands


def _key(name: str) -> str:
    """The same however a name is typed or saved: macOS stores accents apart from their letters."""
    return "-".join(unicodedata.normalize("NFC", name).casefold().split())


def _user_prompts() -> dict[Path, bytes]:
    files = {}
    for path in sorted((config_folder() / "commands").rglob("*.[mM][dD]")):
        with contextlib.suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    files[path] = file.read(_limits.PROMPT_CHARS + 1)
    return files


def _from_markdown(path: Path, content: bytes) -> SlashCommand:
    if len(content) > _limits.PROMPT_CHARS:
        return _unusable(f"{path} is over the limit of {_limits.PROMPT_CHARS:,} bytes.")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = plain(content.decode("utf-16" if is_wide else "utf-8")).strip()
    except UnicodeDecodeError:
        return _unusable(f"{path} is not UTF-8 text. Save it as UTF-8.")
    header = _FRONT_MATTER.match(text)
    body = text[header.end() :].strip() if header else text
    if not body:
        return _unusable(f"{path} holds no prompt.")
    described = _DESCRIPTION.search(header[1]) if header else None
    description = described[1].strip().strip("\"'") if described else body.partition("\n")[0]
    return SlashCommand(description, body)


def _unusable(problem: str) -> SlashCommand:
    return SlashCommand(problem, "", problem)


async def submit(session: Session, prompt: Prompt) -> Job:
    """Begin or join a turn with the prompt, or with the command that it names."""
    invocation = _INVOCATION.fullmatch(prompt.text)
    if invocation is None:
        return session.submit(prompt)
    name, rest = invocation[1], (invocation[2] or "").strip()
    commands = await slash_commands(session.project)
    if (command := commands.get(_key(name))) is None:
        if os.path.exists(f"/{name}"):
            return session.submit(prompt)
        if any(
            _key(p.stem) == _key(name) for p in session.project.trust.current.within("commands")
        ):
            raise ChimeraError(f"/{name} is this project's command. Trust the project to use it.")
        raise ArgumentError(f"'prompt': there is no command /{name}. {suggestion(name, commands)}")
    if command.problem:
        raise ChimeraError(command.problem)
    if not isinstance(command.body, str):
        return _run_as_turn(session, prompt, name, rest)
    body = command.body if "$ARGUMENTS" in command.body else f"{command.body}\n\n$ARGUMENTS"
    return session.submit(replace(prompt, expansion=body.replace("$ARGUMENTS", rest).strip()))


async def call_command(session: Session, name: str, args: Any) -> Any:
    """Run a plugin's command, and return its JSON."""
    await session.project.refresh()
    functions = {_key(n): f for n, f in session.project.assembly.plugins.commands.items()}
    if (function := functions.get(_key(name))) is None:
        raise ArgumentError(f"'name': no plugin has '{name}'. {suggestion(name, functions)}")
    context = _Context(session)
    try:
        result = await call_user_code(function, context, args)
    except anyio.get_cancelled_exc_class():
        context._cancel()
        raise
    except Exception as error:
        _log.exception("The command %s failed", name)
        raise ChimeraError(f"The command '{name}' failed. {describe(error)}") from None
    try:
        return json.loads(json.dumps(result, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ChimeraError(f"The command '{name}' did not return JSON: {error}.") from None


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


class _Context(CommandContext):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.session_id = session.id
        self.env = session.project.env
        self._waits: list[anyio.CancelScope] = []
        self._is_cancelled = False

    def _cancel(self) -> None:
        """A sync command's thread runs on, so its questions and turns are ended here."""
        self._is_cancelled = True
        for scope in self._waits:
            scope.cancel()

    async def _unless_cancelled(self, wait: Callable[[], Awaitable[T]]) -> T:
        if not self._is_cancelled:
            with anyio.CancelScope() as scope:
                self._waits.append(scope)
                return await wait()
        raise ChimeraError("The command was cancelled.")

    async def async_ask(self, question: str, choices: Sequence[str] | None = None) -> str:
        timeout = self._session.project.assembly.settings.approval_timeout
        request = UserQuestion(str(question), [*map(str, choices or ())] or None, timeout=timeout)
        response = await self._unless_cancelled(lambda: self._session.wire.async_request(request))
        return str(response.answer)

    async def async_run(self, prompt: str) -> AgentResult:
        return await self._unless_cancelled(lambda: self._run(prompt))

    async def _run(self, prompt: str) -> AgentResult:
        job = self._session.submit(Prompt(prompt))
        await job.wait()
        if job.result is None:
            raise ChimeraError("The server is stopping.")
        return job.result

    def notify(self, text: str) -> None:
        self._session.wire.send_from_any_thread(Notice(str(text)))
