"""Which events a hook script gets, and the JSON on its stdin, in Claude Code's terms."""

import os
from pathlib import Path
from typing import Any

from chimera_lsp.hooks._subscription import matches_pattern
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.hooks.hook_types import HookInput

FILE_TOOLS = ("read_file", "write_file", "edit_file", "delete_file")
_CLAUDE_TOOL_NAMES = {
    "bash": "Bash",
    "read_file": "Read",
    "write_file": "Write",
    "edit_file": "Edit",
    "search": "Grep",
    "list_files": "Glob",
    "task": "Task",
    "todo": "TodoWrite",
    "ask_user": "AskUserQuestion",
}
_MATCHED_FIELDS = {
    HookEvent.SESSION_START: "source",
    HookEvent.SESSION_END: "reason",
    HookEvent.PRE_COMPACT: "trigger",
    HookEvent.POST_COMPACT: "trigger",
    HookEvent.NOTIFICATION: "kind",
}


class Matcher:
    def __init__(self, pattern: str | None) -> None:
        # Claude Code's matchers are regular expressions, in practice no more than these.
        text = (pattern or "").strip().removeprefix("^").removesuffix("$").replace(".*", "*")
        self._pattern = text[1:-1] if text.startswith("(") and text.endswith(")") else text
        self._parts = [part.strip() for part in self._pattern.split("|")]

    def matches(self, hook_input: HookInput) -> bool:
        if tool := hook_input.tool_name:
            names = [tool, _CLAUDE_TOOL_NAMES.get(tool, tool)]
        elif field := _MATCHED_FIELDS.get(hook_input.event):
            names = [str(hook_input.data.get(field, ""))]
        else:
            return True
        return any(matches_pattern(name, self._pattern) for name in names)

    def spelling_of(self, tool: str) -> str:
        """A script that is matched on "Bash" is likely to compare `tool_name` with "Bash"."""
        alias = _CLAUDE_TOOL_NAMES.get(tool, tool)
        return alias if alias in self._parts else tool


def payload(hook_input: HookInput, matcher: Matcher, project: Path) -> dict[str, Any]:
    data = hook_input.data
    cwd = hook_input.cwd or str(project)
    tool_input = hook_input.tool_input
    if tool_input is not None and hook_input.tool_name:
        tool_input = _with_file_path(hook_input.tool_name, tool_input, cwd)
    stops = hook_input.event in (HookEvent.STOP, HookEvent.SUBAGENT_STOP)
    optional = {
        "tool_name": hook_input.tool_name and matcher.spelling_of(hook_input.tool_name),
        "tool_input": tool_input,
        "tool_use_id": hook_input.tool_use_id,
        "tool_response": hook_input.tool_output,
        "error": hook_input.tool_error,
        "prompt": hook_input.user_prompt,
        "notification_type": data.get("kind"),
        "last_assistant_message": data.get("output") if stops else None,
        "file_path": data.get("path"),
    }
    return {
        **data,
        **{name: value for name, value in optional.items() if value is not None},
        "hook_event_name": hook_input.event.value,
        "session_id": hook_input.session_id,
        "cwd": cwd,
    }


def _with_file_path(tool: str, tool_input: dict[str, Any], cwd: str) -> dict[str, Any]:
    path = tool_input.get("path")
    if tool not in FILE_TOOLS or not isinstance(path, str):
        return tool_input
    return {**tool_input, "file_path": os.path.normpath(Path(cwd, os.path.expanduser(path)))}
