"""The task group that owns all of the host's work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
import sniffio
from anyio.abc import TaskGroup

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Tasks:
    """Work runs here and not on a front's own tasks, whose native cancel cuts through shields."""

    _group: TaskGroup

    async def open(self) -> None:
        # Notifications are handled outside any task, where anyio would otherwise see no loop.
        self._library, sniffio.thread_local.name = sniffio.thread_local.name, "asyncio"
        opened = asyncio.Event()

        async def own() -> None:
            async with anyio.create_task_group() as self._group:
                opened.set()
                await anyio.sleep_forever()

        self._owner = asyncio.create_task(own())
        await opened.wait()

    async def close(self) -> None:
        self._group.cancel_scope.cancel()
        await asyncio.wait([self._owner])
        sniffio.thread_local.name = self._library

    def start(self, work: Callable[..., Awaitable[Any]], *args: Any) -> anyio.CancelScope:
        """Run in the background. A failure is logged, and harms nothing else."""
        scope = anyio.CancelScope()

        async def guarded() -> None:
            with scope:
                try:
                    await work(*args)
                except Exception:
                    _log.exception("Background work failed")

        if not self._owner.done():
            self._group.start_soon(guarded)
        return scope

    async def run(self, work: Callable[[], Awaitable[T]], *, cancellable: bool = True) -> T:
        """Run in the group and wait. If not `cancellable`, it outlives a caller that gives up."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def deliver() -> None:
            try:
                result = await work()
                if not outcome.done():
                    outcome.set_result(result)
            except Exception as error:
                if outcome.done():
                    raise
                outcome.set_exception(error)
            finally:
                outcome.cancel()

        scope = self.start(deliver)
        try:
            return await outcome
        finally:
            if cancellable:
                scope.cancel()
