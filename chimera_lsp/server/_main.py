"""The server process: it starts with pygls alone loaded, and ends whatever user code does."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
import threading
import time
from typing import NoReturn

from lsprotocol import types

from chimera_lsp._system.secrets import redact
from chimera_lsp.server._features import ChimeraServer
from chimera_lsp.server.rpc._stdio import Stdio

_SECONDS_TO_LEAVE = 4
_SECONDS_TO_FLUSH = 1


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def serve(client_pid: int | None = None) -> NoReturn:
    stdio = Stdio()
    # The protocol's classes live as long as the process, so the collector need not scan them.
    gc.freeze()
    # httpx would load click, rich and pygments for a command line of its own: 5 MiB and 40 ms.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    # A stream of its own, since a plugin that rewraps sys.stdout ends up closing it.
    handler = logging.StreamHandler(os.fdopen(os.dup(2), "w", errors="backslashreplace"))
    handler.setFormatter(_RedactingFormatter("%(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    # pygls logs a traceback for each error response, and a line for each unknown method.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    serving = loop.create_task(_serve(stdio, client_pid))
    while True:
        try:
            loop.run_until_complete(serving)
        except (SystemExit, KeyboardInterrupt):
            # asyncio lets these through from any task or callback, a plugin's too.
            if serving.done():
                raise
            logging.getLogger(__name__).exception("A plugin tried to end the server")


async def _serve(stdio: Stdio, client_pid: int | None) -> NoReturn:
    loop = asyncio.get_running_loop()
    ending = asyncio.Event()

    def end() -> None:
        """Safe on any thread. The timer is for an event loop that user code is blocking."""
        timer = threading.Timer(_SECONDS_TO_LEAVE, os._exit, [1])
        timer.daemon = True
        timer.start()
        loop.call_soon_threadsafe(ending.set)

    def watch_client() -> None:
        pid = client_pid or server.process_id
        # In a container the editor's id may name no process at all.
        if pid and _is_alive(pid):
            while _is_alive(pid):
                time.sleep(1)
            end()

    server = ChimeraServer(stdio.send, on_exit=end)
    server.on_initialize = threading.Thread(target=watch_client, daemon=True).start
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, end)
    stdio.start(
        server.rpc.receive,
        lambda problem: server.rpc.reject(None, types.ErrorCodes.InvalidRequest, problem),
        end,
    )
    await ending.wait()
    await server.stop()
    stdio.close(_SECONDS_TO_FLUSH)
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.flush()
    # Not sys.exit, which would wait for any thread that a plugin started.
    os._exit(0 if server.was_shut_down else 1)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True
