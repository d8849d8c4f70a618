"""What commands share."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

from feedloom.app import open_context
from feedloom.runtime.context import Context
from feedloom.settings import Settings

T = TypeVar("T")


def with_context(work: Callable[[Context], Awaitable[T]]) -> T:
    """Run beside any server, on the back ends that the environment names."""

    async def run() -> T:
        async with open_context(Settings.from_environment()) as ctx:
            return await work(ctx)

    return uvloop.run(run())
