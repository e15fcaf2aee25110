"""Decides whether an action may happen: deny beats ask, and ask beats allow."""

from dataclasses import replace
from typing import Any

from chimera_lsp._values.errors import ChimeraError, ToolError
from chimera_lsp.agent._run import Run
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.hooks.hook_types import HookOutput
from chimera_lsp.permissions._policy import Operation, Verdict
from chimera_lsp.tools._action import Action
from chimera_lsp.wire.types import (
    ApprovalRequest,
    ApprovalResponse,
    Notice,
    UserQuestion,
)
from chimera_lsp.wire.wire import WireTimeout

_TITLE_CHARS = 120
_SUBJECT_KEYS = ("command", "pattern", "question", "symbol", "path", "prompt", "name", "url", "id")


class DeniedError(ToolError):
    """A hook, a rule or the user said no."""


def title_of(name: str, arguments: dict[str, Any]) -> str:
    """One line that names a call."""
    subject = next((arguments[key] for key in _SUBJECT_KEYS if arguments.get(key)), "")
    title = " ".join(f"{name} {subject}"[: 2 * _TITLE_CHARS].split())
    return title if len(title) <= _TITLE_CHARS else title[: _TITLE_CHARS - 1] + "…"


def require_no_veto(output: HookOutput) -> None:
    if not output.continue_execution or output.permission_decision == "deny":
        raise DeniedError(f"Blocked by a hook: {output.reason or 'it gave no reason.'}")


async def authorize(
    run: Run, name: str, arguments: dict[str, Any], action: Action, hooks: HookOutput
) -> tuple[Action, list[str]]:
    """The action as far as it is allowed, and what the model should know about that."""
    verdict = _judge(run, name, arguments, action)
    if hooks.permission_decision == "ask":
        reason = f"A hook asks: {hooks.reason}" if hooks.reason else "A hook asks."
        verdict = Verdict("ask", reason, False, ())
    if verdict.decision == "allow" or (verdict.liftable and hooks.permission_decision == "allow"):
        return _unasked(action), []

    about = {"tool_name": name, "tool_input": arguments, "reason": verdict.reason}
    output = await run.emit(HookEvent.PERMISSION_REQUEST, **about)
    require_no_veto(output)
    # An allow for rewritten input says nothing about the action in hand.
    if verdict.liftable and output.permission_decision == "allow" and not output.updated_input:
        return _unasked(action), []

    response = await _ask(run, name, arguments, action, verdict)
    if response.approved is not True:
        why = f" Their reason: {response.reason}" if response.reason else ""
        raise DeniedError(f"The user denied this call.{why}")
    # A stricter rule or mode may have come while the question was open.
    await run.refresh()
    _judge(run, name, arguments, action)
    action, notes = _narrowed(action, response)
    if response.remember:
        _remember(run, verdict)
    return action, notes


def _unasked(action: Action) -> Action:
    if action.refusal_if_unasked:
        raise ToolError(action.refusal_if_unasked)
    return action


def _judge(run: Run, name: str, arguments: dict[str, Any], action: Action) -> Verdict:
    if run.setup.permissions is None:
        return Verdict("allow", "", False, ())
    named = (str(arguments["path"]),) if action.paths and arguments.get("path") else ()
    operation = Operation(
        name,
        action.kind,
        run.env.workdir,
        run.workspace,
        action.paths,
        action.command,
        named,
        reach=action.reach,
    )
    verdict = run.setup.permissions.judge(operation)
    if verdict.decision == "deny":
        raise DeniedError(f"Denied. {verdict.reason}")
    return verdict


async def _ask(
    run: Run, name: str, arguments: dict[str, Any], action: Action, verdict: Verdict
) -> ApprovalResponse:
    if run.wire is None:
        raise DeniedError("Denied: this call needs approval, and there is nobody to ask.")
    env = run.env
    sees_only_disk = action.command and not action.reach.is_confined
    real = {"path": env.label(action.paths[0])} if action.paths else {}
    request = ApprovalRequest(
        tool_name=name,
        tool_args=arguments,
        title=title_of(name, arguments | real),
        reason=verdict.reason,
        command=action.command,
        changes=[action.change] if action.change else [],
        rules=list(verdict.rules),
        unsaved_files=[env.label(path) for path in env.unsaved_edits() if sees_only_disk],
        access=action.reach.access,
        timeout=run.setup.approval_timeout,
    )
    await run.emit(HookEvent.NOTIFICATION, message=f"Approve {request.title}?", kind="approval")
    try:
        response = await run.wire.async_request(request)
    except WireTimeout as timeout:
        raise DeniedError(f"Denied: the user did not approve it. {timeout}") from None
    return response if isinstance(response, ApprovalResponse) else ApprovalResponse()


def _narrowed(action: Action, response: ApprovalResponse) -> tuple[Action, list[str]]:
    notes = [f"The user says: {response.reason}"] if response.reason else []
    change = action.change
    if change is None or response.hunks is None:
        return action, notes
    accepted = change.only(response.hunks)
    if accepted.after == change.before:
        raise DeniedError(" ".join(["The user rejected every hunk of this edit.", *notes]))
    if accepted is not change:
        rejected = change.only(set(range(len(change.hunks))) - set(response.hunks))
        numbers = ", ".join(str(index + 1) for index in sorted(set(response.hunks)))
        notes.append(
            f"The user accepted only hunk {numbers} of {len(change.hunks)}. "
            f"This part was rejected, and is not in the file:\n{rejected.diff(change.path.name)}"
        )
    return replace(action, change=accepted), notes


def _remember(run: Run, verdict: Verdict) -> None:
    if not verdict.rules or run.setup.permissions is None:
        run.send(Notice("Allowed once: no rule can safely cover this call."))
        return
    try:
        run.setup.permissions.remember(verdict.rules)
    except (ChimeraError, OSError) as error:
        run.send(Notice(f"Allowed once, as the rule could not be stored: {error}", "warning"))
    else:
        run.send(Notice(f"Always allowed in this project: {', '.join(verdict.rules)}"))


async def ask_question(run: Run, question: str, choices: list[str] | None) -> str:
    require_no_veto(await run.emit(HookEvent.ELICITATION, question=question, choices=choices))
    if run.wire is None:
        raise ToolError("There is nobody to ask. Decide for yourself, and say what you assumed.")
    await run.emit(HookEvent.NOTIFICATION, message=question, kind="question")
    request = UserQuestion(question, choices, timeout=run.setup.approval_timeout)
    try:
        answer = str(getattr(await run.wire.async_request(request), "answer", ""))
    except WireTimeout:
        answer = ""
    await run.emit(HookEvent.ELICITATION_RESULT, question=question, answer=answer)
    if not answer:
        raise ToolError("The user did not answer.")
    return answer
