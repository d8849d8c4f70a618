"""One client of the driver, with a time limit on every use."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka.errors import KafkaError

from feedloom.model.errors import Unavailable

TIMEOUT_SECONDS = 10
CLOSE_SECONDS = 2


class _LastComplaint(logging.Handler):
    """The driver logs a refused password or certificate, many times a second, and raises an error that omits it."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()


_complaint = _LastComplaint(logging.WARNING)
logging.getLogger("aiokafka").addHandler(_complaint)
logging.getLogger("aiokafka").propagate = False


class Client:
    """Connects at first use, and starts afresh after any failure, so that no half-broken state lives on."""

    def __init__(self, make: Callable[[], Any], prepare: Callable[[Any], Awaitable[None]] | None = None) -> None:
        self._make, self._prepare = make, prepare
        self._driver: Any = None
        self._starting = asyncio.Lock()
        self._stopping: set[asyncio.Task[object]] = set()

    @asynccontextmanager
    async def using(self) -> AsyncIterator[Any]:
        driver = None
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                async with self._starting:
                    driver = self._driver = self._driver or await self._start()
                yield driver
        except (KafkaError, OSError) as error:
            if driver is self._driver:
                self.drop()
            cause = _complaint.text if "bootstrap" in str(error) else str(error) or "no answer"
            raise Unavailable(f"Kafka is out of reach: {cause}") from error

    def drop(self) -> None:
        if self._driver:
            self._stop(self._driver)

    async def close(self) -> None:
        self.drop()
        if self._stopping:
            for late in (await asyncio.wait(self._stopping, timeout=CLOSE_SECONDS))[1]:
                late.cancel()

    async def _start(self) -> Any:
        driver = self._make()
        try:
            await driver.start()
            if self._prepare:
                await self._prepare(driver)
        except BaseException:
            self._stop(driver)
            raise
        return driver

    def _stop(self, driver: Any) -> None:
        """In the background, because a polite end waits for a broker that may not answer."""

        async def stop() -> object:
            return await asyncio.gather(driver.stop(), return_exceptions=True)

        self._driver = None
        self._stopping.add(task := asyncio.create_task(stop()))
        task.add_done_callback(self._stopping.discard)
