"""The moments at which hooks run. docs/hooks.md lists what each one carries."""

from enum import StrEnum

__all__ = ["HookEvent"]


class HookEvent(StrEnum):
    PRE_TURN = "PreTurn"
    POST_TURN = "PostTurn"
    PRE_TOOL_USE = "PreToolUse"
    POST_TOOL_USE = "PostToolUse"
    POST_TOOL_USE_FAILURE = "PostToolUseFailure"
    SESSION_START = "SessionStart"
    SESSION_END = "SessionEnd"
    USER_PROMPT_SUBMIT = "UserPromptSubmit"
    STOP = "Stop"
    STOP_FAILURE = "StopFailure"
    PRE_COMPACT = "PreCompact"
    POST_COMPACT = "PostCompact"
    SUBAGENT_START = "SubagentStart"
    SUBAGENT_STOP = "SubagentStop"
    PERMISSION_REQUEST = "PermissionRequest"
    PERMISSION_DENIED = "PermissionDenied"
    ELICITATION = "Elicitation"
    ELICITATION_RESULT = "ElicitationResult"
    TASK_CREATED = "TaskCreated"
    TASK_COMPLETED = "TaskCompleted"
    WORKTREE_CREATE = "WorktreeCreate"
    WORKTREE_REMOVE = "WorktreeRemove"
    CWD_CHANGED = "CwdChanged"
    CONFIG_CHANGE = "ConfigChange"
    INSTRUCTIONS_LOADED = "InstructionsLoaded"
    FILE_CHANGED = "FileChanged"
    SETUP = "Setup"
    NOTIFICATION = "Notification"
