"""Hooks that are shell commands, from settings."""

import json
import logging
import shutil
from pathlib import Path

from chimera_lsp._system.processes import run_captured
from chimera_lsp._system.secrets import child_environment, redact
from chimera_lsp._values import limits
from chimera_lsp.hooks._script_input import Matcher, payload
from chimera_lsp.hooks._script_output import read_block, read_success
from chimera_lsp.hooks._subscription import HookError, Subscription, parse_event
from chimera_lsp.hooks.emitter import HookEmitter
from chimera_lsp.hooks.hook_types import HookInput, HookOutput

__all__ = ["parse_event", "subscribe_command_hook"]

_BLOCKING_EXIT_CODE = 2
# Room for `updatedInput` to carry a whole file.
_OUTPUT_BYTES = 2 * limits.FILE_BYTES

_log = logging.getLogger(__name__)


def subscribe_command_hook(
    emitter: HookEmitter,
    *,
    event: str,
    command: str,
    matcher: str | None,
    timeout: float,
    required: bool,
    cwd: Path,
    dialect: str = "chimera",
) -> str:
    """Run `command` in `cwd` at each matching event. Returns an id for `emitter.off`."""
    selector = Matcher(matcher)
    name = f"`{command if len(command) <= 80 else command[:79] + '…'}`"

    async def run(hook_input: HookInput) -> HookOutput | None:
        if not selector.matches(hook_input):
            return None
        sent = payload(hook_input, selector, cwd)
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
            raise HookError(f"could not start ({error})") from None
        if result.exit_code is None:
            raise HookError(f"timed out after {timeout:g} s")
        stdout, stderr = _text(result.stdout), _text(result.stderr)
        _log.debug("Hook %s printed %.2000r and %.2000r", name, stdout, stderr)
        if result.exit_code == _BLOCKING_EXIT_CODE:
            return read_block(hook_input.event, stderr or f"Blocked by the hook {name}.")
        if result.exit_code != 0:
            detail = f" ({stderr[-500:]})" if stderr else ""
            raise HookError(f"exited with code {result.exit_code}{detail}")
        return read_success(hook_input, stdout, sent, strict=required)

    # The timeout is left to `run_captured`, which also ends the processes.
    return emitter._add(Subscription(parse_event(event), run, name, None, None, required))


def _text(output: bytes) -> str:
    return output.decode("utf-8-sig", "replace").strip()
