"""A bound on how much of one kind of work is under way."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from feedloom.model.errors import Unavailable


class Busy(Unavailable):
    """No slot came free in time."""


class Slots(asyncio.Semaphore):
    def __init__(self, work: str, at_once: int, wait_seconds: float) -> None:
        super().__init__(at_once)
        self.work, self.at_once, self.wait_seconds = work, at_once, wait_seconds

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.wait_seconds):  # before 3.12, wait_for can swallow a cancellation
                await self.acquire()
        except TimeoutError:
            raise Busy(f"too many {self.work} at once") from None
        try:
            yield
        finally:
            self.release()
