"""Work in batches: concurrent callers share one trip to an engine, and a busy process lets batches grow."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Generator, Sequence
from types import coroutine
from typing import Generic, TypeVar

from feedloom.model.errors import Unavailable

In = TypeVar("In")
Out = TypeVar("Out")

MOST_WAITING = 20_000
WORTH_A_TRIP = 16  # to wait for more saves next to nothing for each, and leaves no one to serve during the trip


@coroutine
def fall_in() -> Generator[None, None, None]:
    """Let concurrent requests get this far too. A stage run for many in a row stays in the processor's caches."""
    yield


async def lull(most_seconds: float, step_seconds: float, enough: Callable[[], bool] = lambda: False) -> None:
    """Wait for a step of time in which this process is mostly idle, until there is enough, or for the most."""
    deadline = time.monotonic() + most_seconds
    while (began := time.monotonic()) < deadline and not enough():
        used = time.process_time()
        await asyncio.sleep(step_seconds)
        if time.process_time() - used < (time.monotonic() - began) / 2:
            return


class Batcher(Generic[In, Out]):
    """Runs one batch at a time. A call joins a batch that starts after it, so it sees all that came before it.

    With `patience`, in seconds, a small batch that follows a shared one waits for a lull. A lone caller never waits.
    """

    def __init__(
        self, run: Callable[[list[In]], Awaitable[Sequence[Out | Exception]]], most: int = 1_000, patience: float = 0
    ) -> None:
        self._run, self._most, self._patience = run, most, patience
        self._shared = False
        self._waiting: list[tuple[In, asyncio.Future[Out]]] = []
        self._runner: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()

    def __call__(self, item: In) -> asyncio.Future[Out]:
        if len(self._waiting) >= MOST_WAITING:
            raise Unavailable("too many requests are waiting")
        future = self._loop.create_future()
        self._waiting.append((item, future))
        if self._runner is None:
            self._runner = self._loop.create_task(self._drain())
        return future

    async def idle(self) -> None:
        if self._runner:
            await self._runner

    async def _drain(self) -> None:
        while self._waiting:
            if self._patience and self._shared:
                await lull(self._patience, 0.001, lambda: len(self._waiting) >= WORTH_A_TRIP)
            batch = self._waiting[: self._most]
            del self._waiting[: self._most]
            self._shared = len(batch) > 1
            try:
                results = await self._run([item for item, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, future), result in zip(batch, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
        self._runner = None
