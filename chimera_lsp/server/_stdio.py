"""Owns descriptors 0 and 1, so that no print and no child can touch the protocol."""

import asyncio
import contextlib
import os
import queue
import sys
import threading
from collections.abc import Callable

from chimera_lsp.server._frames import FrameError, frame, read_frame


class Stdio:
    """Reads and writes on daemon threads, so a stalled editor never blocks the event loop."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._batch: list[bytes] = []
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_all, daemon=True)

    def start(
        self,
        on_message: Callable[[bytes], None],
        on_bad_frame: Callable[[str], None],
        on_end: Callable[[], None],
    ) -> None:
        """`on_end` is called on the reading thread, the others on the event loop."""
        loop = self._loop = asyncio.get_running_loop()

        def read_all() -> None:
            while True:
                try:
                    if (body := read_frame(self._input)) is None:
                        break
                    loop.call_soon_threadsafe(on_message, body)
                except FrameError as error:
                    loop.call_soon_threadsafe(on_bad_frame, str(error))
                except OSError:
                    break
            on_end()

        self._writer.start()
        threading.Thread(target=read_all, daemon=True).start()

    def send(self, body: bytes) -> None:
        """What one turn of the event loop sends goes out in one write."""
        if not self._batch:
            self._loop.call_soon(self._hand_over)
        self._batch.append(frame(body))

    def close(self, timeout: float) -> None:
        self._hand_over()
        self._outbox.put(None)
        self._writer.join(timeout)

    def _hand_over(self) -> None:
        self._outbox.put(b"".join(self._batch))
        self._batch.clear()

    def _write_all(self) -> None:
        while (data := self._outbox.get()) is not None:
            with contextlib.suppress(OSError):
                self._output.write(data)
                self._output.flush()
