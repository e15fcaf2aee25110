"""Hooks that are shell commands, from settings."""

import json
import logging
import shutil
from pathlib import Path

from chimera_lsp._system.processes import run_captured
from chimera_lsp._system.secrets import child_environment, redact
from chimera_lsp._values import limits
from chimera_lsp._values.errors import describe
from chimera_lsp.hooks._claude import ClaudeDialect, Condition
from chimera_lsp.hooks._script_input import Dialect
from chimera_lsp.hooks._script_output import read_block, read_success
from chimera_lsp.hooks._subscription import (
    HookError,
    Subscription,
    detached,
    objection_in,
    parse_event,
)
from chimera_lsp.hooks.hook_types import HookInput, HookOutput

_BLOCKING_EXIT_CODE = 2
# Room for `updatedInput` to carry a whole file.
_OUTPUT_BYTES = 2 * limits.FILE_BYTES

_log = logging.getLogger(__name__)


def command_hook(
    *,
    event: str,
    command: str,
    matcher: str | None,
    timeout: float,
    required: bool,
    cwd: Path,
    dialect: str = "chimera",
    condition: Condition | None = None,
    in_background: bool = False,
) -> Subscription:
    """Runs `command` in `cwd` at each matching event."""
    spoken = (
        ClaudeDialect(matcher, cwd, condition) if dialect == "claude" else Dialect(matcher, cwd)
    )
    name = quoted(command)

    async def run(hook_input: HookInput) -> HookOutput | None:
        calls = spoken.calls(hook_input)
        if calls == [hook_input]:
            return await ask(hook_input)
        outputs = [output for call in calls if (output := await ask(call))]
        return objection_in(outputs)

    async def ask(call: HookInput) -> HookOutput | None:
        sent = spoken.payload(call)
        folders = {"CHIMERA_PROJECT_DIR": str(cwd), "CLAUDE_PROJECT_DIR": str(cwd)}
        try:
            result = await run_captured(
                [shutil.which("bash") or "/bin/sh", "-c", command],
                cwd=cwd,
                env=child_environment(folders),
                input=redact(json.dumps(sent, default=str) + "\n").encode(),
                timeout=timeout,
                limit=_OUTPUT_BYTES,
            )
        except (OSError, ValueError) as error:
            raise HookError(f"could not start ({describe(error)})") from None
        if result.exit_code is None:
            raise HookError(f"timed out after {timeout:g} s")
        stdout, stderr = _text(result.stdout), _text(result.stderr)
        _log.debug("Hook %s printed %.2000r and %.2000r", name, stdout, stderr)
        if result.exit_code == _BLOCKING_EXIT_CODE:
            return read_block(call.event, stderr or f"Blocked by the hook {name}.")
        if result.exit_code != 0:
            detail = f" ({stderr[-500:]})" if stderr else ""
            raise HookError(f"exited with code {result.exit_code}{detail}")
        return read_success(call, stdout, sent, spoken, strict=required)

    async def run_unheeded(hook_input: HookInput) -> None:
        try:
            await run(hook_input)
        except HookError as error:
            _log.warning("The hook %s %s", name, error)

    async def start(hook_input: HookInput) -> None:
        detached(run_unheeded(hook_input))

    # The timeout is left to `run_captured`, which also ends the processes.
    callback = start if in_background else run
    return Subscription(parse_event(event), callback, name, None, None, required)


def quoted(command: str) -> str:
    """How a message names a command hook."""
    return f"“{command if len(command) <= 80 else command[:79] + '…'}”"


def _text(output: bytes) -> str:
    return output.decode("utf-8-sig", "replace").strip()
