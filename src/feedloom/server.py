"""One serving process, from start to a drained stop."""

import asyncio
import multiprocessing
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.embed.asyncio import Server

from feedloom.api.gateway import build_routes, gateway
from feedloom.app import open_context
from feedloom.runtime.context import Context
from feedloom.runtime.listeners import STALLED_MS
from feedloom.settings import Settings
from feedloom.tuning import allow_open_files, settle_memory, starting_patient_threads
from feedloom.upkeep import SERVING, keeping_up
from feedloom.worker import consuming

DRAIN_SECONDS = 5
MOST_CONNECTIONS = 16_384


def url_of(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def run_process(
    settings: Settings,
    address: tuple[str, int] | None,
    consumers: bool,
    started: Callable[[Context], Awaitable[None]],
) -> None:
    """Serve HTTP at the address, if there is one, until a signal. `started` runs alongside, and may go on for ever."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)

    def orphaned(sentinel: int) -> None:
        loop.remove_reader(sentinel)
        stop.set()

    if parent := multiprocessing.parent_process():
        loop.add_reader(parent.sentinel, orphaned, parent.sentinel)

    async with AsyncExitStack() as stack:
        ctx = await stack.enter_async_context(open_context(settings, url_of(*address) if address else ""))
        await stack.enter_async_context(keeping_up(ctx, SERVING))
        if consumers:
            await stack.enter_async_context(consuming(ctx))
        if address:
            await stack.enter_async_context(_listening(ctx, *address))
        settle_memory()
        alongside = asyncio.ensure_future(started(ctx))
        alongside.add_done_callback(lambda task: stop.set() if not task.cancelled() and task.exception() else None)
        await stop.wait()
        alongside.cancel()
        with suppress(asyncio.CancelledError):
            await alongside


class _Server(Server):
    def _init_shared_socket(self: Any) -> None:
        """Granian keeps a connection and its buffers for ever if the client stops reading. Linux can cut it off."""
        Server._init_shared_socket(self)  # type: ignore[no-untyped-call]
        if sys.platform == "linux":
            self._shd, self._ssp = self._ssp.build(), None
            with socket.socket(fileno=socket.dup(self._shd.get_fd())) as listening:
                listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_MS)


@asynccontextmanager
async def _listening(ctx: Context, host: str, port: int) -> AsyncIterator[None]:
    """Granian runs inside this process, so that killing the process leaves nothing behind that holds the folder."""
    # Each connection is an open file, and streams must leave some for the rest.
    ctx.listeners.most = min(ctx.listeners.most, allow_open_files(2 * MOST_CONNECTIONS) // 2)
    server = _Server(
        gateway(ctx, build_routes()),
        host,
        port,
        interface=Interfaces.ASGINL,
        websockets=False,
        backlog=4_096,
        backpressure=MOST_CONNECTIONS,
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {"_granian": {"handlers": [], "propagate": True}}},
    )
    with starting_patient_threads():
        serving = asyncio.create_task(server.serve())
        await asyncio.wait([serving], timeout=0.05)
    if serving.done():
        serving.result()
    try:
        yield
    finally:
        ctx.listeners.close()
        server.stop()  # type: ignore[no-untyped-call]
        await asyncio.wait([serving], timeout=DRAIN_SECONDS)
