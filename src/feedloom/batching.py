"""Lets concurrent callers share one trip to an engine."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from feedloom.model.errors import Unavailable

In = TypeVar("In")
Out = TypeVar("Out")

MOST_WAITING = 20_000


class Batcher(Generic[In, Out]):
    """Runs one batch at a time. A call joins a batch that starts after it, so it sees all that came before it."""

    def __init__(self, run: Callable[[list[In]], Awaitable[Sequence[Out | Exception]]], most: int = 1_000) -> None:
        self._run = run
        self._most = most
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
        while batch := self._waiting[: self._most]:
            del self._waiting[: self._most]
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
