"""Lands an approved change, and reports what became of it."""

from collections.abc import Callable

import anyio

from chimera_lsp._system.threads import in_thread
from chimera_lsp._values import limits
from chimera_lsp._values.changes import FileChange, displayable, plain, same_content
from chimera_lsp._values.errors import ToolError, UnconfirmedError
from chimera_lsp.agent._run import Run
from chimera_lsp.hooks.events import HookEvent

_VERBS = {"create": "Created", "edit": "Edited", "delete": "Deleted"}
_COMMIT_SECONDS = 4 * limits.EDITOR_REPLY_SECONDS


async def commit(run: Run, change: FileChange, on_landed: Callable[[str], None]) -> list[str]:
    """Make the change. `on_landed` gets the result before a cancel can interrupt."""
    env, label = run.env, run.env.label(change.path)
    new_errors = await env.watch_errors(change)
    with anyio.move_on_after(_COMMIT_SECONDS, shield=True) as limit:
        if run.undo:
            await in_thread(run.undo.record, run.tally.turn_id, change)
        try:
            note = await env.commit(change)
        except ToolError as error:
            if run.undo and not isinstance(error, UnconfirmedError):
                run.undo.retract(run.tally.turn_id, change.path)
            raise
    if limit.cancelled_caught:
        raise UnconfirmedError(label)
    run.tally.changed_files[change.path] = None
    on_landed(" ".join(filter(None, [f"{_VERBS[change.kind]} {label}.", note])))
    before, after, conversation = change.before, change.after, run.conversation
    if after is not None and not (before and conversation.changed_since_seen(change.path, before)):
        conversation.mark_written(change.path, after)
    await run.emit(HookEvent.FILE_CHANGED, path=str(change.path), source="agent")
    errors = await new_errors() if new_errors else []
    return ["\n".join(["The editor reports new errors:", *errors])] if errors else []


async def later_rewrites(run: Run, change: FileChange) -> list[str]:
    """Tell the model if a formatter, a hook or the user has changed what it just wrote."""
    try:
        now = await run.env.load(change.path)
    except ToolError:
        return []
    if now is None or change.after is None:
        return []
    if same_content(now, change.after):
        return []
    rewrite = FileChange(change.path, displayable(plain(change.after)), displayable(plain(now)))
    diff = await in_thread(rewrite.diff, run.env.label(change.path))
    if not run.conversation.changed_since_seen(change.path, change.after):
        run.conversation.mark_seen(change.path, now)
    return [f"The file was changed again straight away, by a formatter or the user:\n{diff}"]
