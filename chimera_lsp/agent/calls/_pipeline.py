"""The one way that a tool call runs, whoever supplied the tool.

pre hooks -> validate -> prepare -> rules -> approval -> record undo -> commit -> post hooks
"""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio
import anyio.lowlevel

from chimera_lsp._system.secrets import redact
from chimera_lsp._values.changes import displayable
from chimera_lsp._values.errors import ChimeraError, ToolError, describe
from chimera_lsp._values.messages import ToolCall
from chimera_lsp._values.validation import suggestion
from chimera_lsp.agent._run import Run
from chimera_lsp.agent._tool_context import Delegate, tool_context
from chimera_lsp.agent.calls._approval import (
    DeniedError,
    authorize,
    require_no_veto,
    title_of,
)
from chimera_lsp.agent.calls._commit import commit, later_rewrites
from chimera_lsp.agent.hints._breakage import LooseEnds
from chimera_lsp.agent.prompt._rules_files import RulesFiles
from chimera_lsp.hooks.events import HookEvent
from chimera_lsp.hooks.hook_types import HookOutput
from chimera_lsp.tools._action import Action
from chimera_lsp.wire.types import ToolBegin, ToolEnd, ToolStatus

_log = logging.getLogger(__name__)

_MOST_AT_ONCE = 8
_ROOM_FOR_FOOTERS = 500


def clip(text: str, limit: int) -> str:
    """The head and tail of a long text, with a note in between."""
    if len(text) <= limit:
        return text
    half = max(limit // 2, 1)
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


@dataclass
class CallState:
    """How far a call has come. It is true at every moment, since a cancel can come at any."""

    call: ToolCall
    arguments: dict[str, Any]
    status: ToolStatus = "cancelled"
    result: str = "Cancelled by the user before it ran."
    notes: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    changed_something: bool = False

    def finish(self, status: ToolStatus, result: str) -> None:
        self.status, self.result = status, result


class Pipeline:
    def __init__(self, run: Run, rules: RulesFiles, delegate: Delegate) -> None:
        self._run = run
        self._rules = rules
        self._delegate = delegate
        self._loose_ends = LooseEnds(run)

    async def run_calls(self, states: Sequence[CallState]) -> None:
        """Run a reply's calls in order, neighbouring reads side by side. Each gets a result."""
        stored = 0
        try:
            for batch in self._batches(states):
                await anyio.lowlevel.checkpoint_if_cancelled()
                await self._run.refresh()
                if len(batch) == 1:
                    await self._run_call(batch[0])
                else:
                    async with anyio.create_task_group() as group:
                        for state in batch:
                            group.start_soon(self._run_call, state)
                for state in batch:
                    stored += 1
                    self._store(state)
        finally:
            for state in states[stored:]:
                self._store(state)

    def _batches(self, states: Sequence[CallState]) -> list[list[CallState]]:
        tools, batches = self._run.setup.tools, []
        for is_read, group in itertools.groupby(
            states,
            lambda state: (
                state.call.name in tools and tools[state.call.name].only_reads(state.call.arguments)
            ),
        ):
            size, members = _MOST_AT_ONCE if is_read else 1, list(group)
            batches += [members[i : i + size] for i in range(0, len(members), size)]
        return batches

    def _store(self, state: CallState) -> None:
        self._run.conversation.add_result(state.call, state.result, state.status)

    async def _run_call(self, state: CallState) -> None:
        run, call = self._run, state.call
        run.send(ToolBegin(call.id, call.name, call.arguments, title_of(call.name, call.arguments)))
        try:
            action = await self._attempt(state)
            await self._run_post_hooks(state)
            if action and action.change:
                state.notes += await later_rewrites(run, action.change)
                state.notes += await self._loose_ends.after(call.name, action.change)
            if action and action.paths:
                state.rules = await self._rules.newly_touched(action.paths)
        finally:
            if state.status == "cancelled" and state.shown:
                state.notes.append("Its output so far:\n" + "".join(state.shown))
            limit = run.output_chars + _ROOM_FOR_FOOTERS
            parts = [clip(redact(part), limit) for part in (state.result, *state.notes)]
            state.result = displayable("\n\n".join([*parts, *state.rules]))
            run.send(ToolEnd(call.id, call.name, state.status, state.result))

    async def _attempt(self, state: CallState) -> Action | None:
        """Take a call as far as it gets. Returns its action if that succeeded."""
        try:
            return await self._perform(state)
        except DeniedError as denial:
            state.finish("denied", str(denial))
        except Exception as error:
            if not isinstance(error, ChimeraError):
                _log.exception("The tool %s failed", state.call.name)
            state.finish("error", describe(error))
        return None

    async def _perform(self, state: CallState) -> Action:
        run, call = self._run, state.call
        if call.error:
            raise ToolError(call.error)
        if (tool := run.setup.tools.get(call.name)) is None:
            raise ToolError(
                f"There is no tool '{call.name}'. {suggestion(call.name, run.setup.tools)}"
            )
        hooks = await self._emit(HookEvent.PRE_TOOL_USE, state)
        require_no_veto(hooks)
        state.arguments = hooks.updated_input or state.arguments
        proposed = await tool.prepare(
            state.arguments, tool_context(run, call.id, state.shown, self._delegate)
        )
        action, notes = await authorize(run, call.name, state.arguments, proposed, hooks)
        state.notes += notes
        await anyio.lowlevel.checkpoint_if_cancelled()
        if action.change:
            state.notes += await commit(run, action.change, partial(state.finish, "ok"))
        elif action.run:
            state.result = "Cancelled by the user while it ran. It may have had some effect."
            state.finish("ok", await action.run() or "(No output.)")
        state.changed_something = action.kind != "read"
        return action

    async def _run_post_hooks(self, state: CallState) -> None:
        result = redact(state.result)
        if state.status == "denied":
            output = await self._emit(HookEvent.PERMISSION_DENIED, state, reason=result)
        elif state.status == "ok":
            output = await self._emit(HookEvent.POST_TOOL_USE, state, tool_output=result)
        else:
            output = await self._emit(HookEvent.POST_TOOL_USE_FAILURE, state, tool_error=result)
        if not output.continue_execution and output.reason:
            state.notes.append(f"A hook objects: {output.reason}")

    async def _emit(self, event: HookEvent, state: CallState, **fields: Any) -> HookOutput:
        call = state.call
        output = await self._run.emit(
            event, tool_name=call.name, tool_input=state.arguments, tool_use_id=call.id, **fields
        )
        if output.additional_context:
            state.notes.append(output.additional_context)
        return output
