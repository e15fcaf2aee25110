"""What a hook script's exit code and output mean, in Claude Code's terms."""

import json
import re
from typing import Any

from chimera_lsp.hooks._script_input import Dialect
from chimera_lsp.hooks._subscription import HookError
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.hooks.hook_types import HookInput, HookOutput

_FIELDS = (
    "continue",
    "decision",
    "hookSpecificOutput",
    "reason",
    "stopReason",
    "suppressOutput",
    "systemMessage",
)
_SPECIFIC_FIELDS = ("permissionDecision", "updatedInput", "additionalContext")
_LATE_REPLY = re.compile(r'^\{\s*"(continue|decision|hookSpecificOutput)"', re.MULTILINE)
_TEXT_IS_CONTEXT = (HookEvent.USER_PROMPT_SUBMIT, HookEvent.SESSION_START)
_HEEDS_A_VETO = (
    HookEvent.PRE_TURN,
    HookEvent.PRE_TOOL_USE,
    HookEvent.POST_TOOL_USE,
    HookEvent.USER_PROMPT_SUBMIT,
    HookEvent.STOP,
    HookEvent.PRE_COMPACT,
    HookEvent.SUBAGENT_START,
    HookEvent.PERMISSION_REQUEST,
    HookEvent.ELICITATION,
)


def read_block(event: HookEvent, reason: str) -> HookOutput:
    if event in _HEEDS_A_VETO:
        return HookOutput(continue_execution=False, reason=reason)
    if event is HookEvent.POST_TOOL_USE_FAILURE:
        return HookOutput(additional_context=reason)
    return HookOutput(system_message=reason)


def read_success(
    hook_input: HookInput, stdout: str, sent: dict[str, Any], dialect: Dialect, *, strict: bool
) -> HookOutput | None:
    """With `strict`, output that means nothing is a failure: it may be a garbled refusal."""
    if not stdout.startswith("{"):
        if hook_input.event in _TEXT_IS_CONTEXT:
            return HookOutput(additional_context=stdout or None)
        if _LATE_REPLY.search(stdout):
            raise HookError("printed other text before its JSON, where only stderr may take it")
        if stdout and strict:
            raise HookError(f"printed {stdout[:80]!r}, which is not a JSON object")
        return None
    try:
        reply = json.loads(stdout)
    except ValueError as error:
        raise HookError(f"printed invalid JSON ({error})") from None
    if misplaced := next((name for name in _SPECIFIC_FIELDS if name in reply), None):
        raise HookError(f"printed {misplaced} outside hookSpecificOutput")
    if strict and reply and reply.keys().isdisjoint(_FIELDS):
        raise HookError(f"printed {stdout[:80]!r}, which has none of {', '.join(_FIELDS)}")
    return dialect.understood(_from_reply(hook_input.event, reply), reply, hook_input, sent)


def _from_reply(event: HookEvent, reply: dict[str, Any]) -> HookOutput:
    specific = _field(reply, "hookSpecificOutput", dict) or {}
    request = _field(specific, "decision", dict) or {}
    decision = _choice(reply, "decision", "block", "approve")
    permission: Any = (
        _choice(specific, "permissionDecision", "allow", "deny", "ask", "defer")
        or _choice(request, "behavior", "allow", "deny")
        or ("allow" if decision == "approve" else None)
    )
    updated = _field(specific, "updatedInput", dict) or _field(request, "updatedInput", dict)
    output = HookOutput(
        reason=_field(specific, "permissionDecisionReason", str)
        or _field(request, "message", str)
        or _field(reply, "reason", str),
        system_message=_field(reply, "systemMessage", str),
        additional_context=_field(specific, "additionalContext", str),
        updated_input=updated,
        permission_decision=permission,
    )
    if _field(reply, "continue", bool) is False:
        stop_reason = _field(reply, "stopReason", str)
        output.reason = stop_reason or output.reason
        output.system_message = output.system_message or stop_reason
        # At Stop a veto means "keep working", the opposite of what is asked here.
        output.continue_execution = event is HookEvent.STOP
    elif decision == "block":
        output.continue_execution = False
    return output


def _field(source: dict[str, Any], name: str, kind: type) -> Any:
    value = source.get(name)
    if value is not None and not isinstance(value, kind):
        expected = {dict: "an object", str: "a string", bool: "true or false"}[kind]
        raise HookError(f"printed {json.dumps(value):.80} for {name}, which must be {expected}")
    return value


def _choice(source: dict[str, Any], name: str, *choices: str) -> Any:
    value = (_field(source, name, str) or "").lower()
    if value and value not in choices:
        raise HookError(f"printed {value!r:.80} for {name}, which takes {', '.join(choices)}")
    return value or None
