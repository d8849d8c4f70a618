"""The home feed as server-sent events."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated

from litestar import Router, get
from litestar.openapi import ResponseSpec
from litestar.params import HeaderParameter, QueryParameter
from litestar.types import ASGIApp, Receive, Scope, Send

from feedloom.api import render
from feedloom.api.call import Call
from feedloom.model.errors import Problem
from feedloom.model.views import Viewer
from feedloom.reads.live import LiveFeed
from feedloom.rules.cursors import Poll, parse_poll
from feedloom.runtime.context import Context
from feedloom.runtime.listeners import HEARTBEAT_MS, Listener

MEDIA_TYPE = "text/event-stream"

_HEADERS = [(b"content-type", MEDIA_TYPE.encode()), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]
_EVENTS = ResponseSpec(str, False, "Events named post, with a cursor as id and a Post as data", MEDIA_TYPE)


@get("/api/v1/feed/stream", responses={200: _EVENTS})
async def stream_feed(
    request: Call,
    since: Annotated[str | None, QueryParameter(description="A sinceCursor; without one, starts from now")] = None,
    last: Annotated[str | None, HeaderParameter(name="Last-Event-ID", description="Overrides since")] = None,
) -> ASGIApp:
    """New entries of the caller's home feed, oldest first. Resuming may repeat an entry, and never skips one."""
    start = parse_poll(last, "Last-Event-ID") if last else parse_poll(since, "since") if since else None
    return partial(_stream, request.ctx, request.me, request.caller.token, start)


async def _stream(
    ctx: Context, viewer: Viewer, token: int, since: Poll | None, _: Scope, receive: Receive, send: Send
) -> None:
    """Until the headers are out a problem is an ordinary error. After that the stream just ends."""
    ended = asyncio.Event()
    listener = Listener(viewer, token, ended.set, ctx.clock.now())
    with ctx.listeners.holding(listener):
        feed = LiveFeed(ctx, listener)
        await feed.start(since)
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        tasks = [asyncio.create_task(each) for each in (_write(ctx, listener, feed, send), _hung_up(receive))]
        for task in tasks:
            task.add_done_callback(lambda _: ended.set())
        try:
            await ended.wait()
        finally:
            for task in tasks:
                task.cancel()
    with suppress(TimeoutError):
        await asyncio.wait_for(send({"type": "http.response.body", "body": b"", "more_body": False}), 1)


async def _write(ctx: Context, listener: Listener, feed: LiveFeed, send: Send) -> None:
    """Nothing is read until the client has taken what came before, so a slow one costs no more than a quick one."""

    async def write(body: bytes) -> None:
        await send({"type": "http.response.body", "body": body, "more_body": True})
        listener.active_at = ctx.clock.now()

    with suppress(Problem):
        await write(_heartbeat(feed))
        while True:
            listener.woken.clear()
            async for step in feed.news():
                events = [
                    b"event: post\nid: %b\ndata: %b\n\n"
                    % (str(cursor).encode(), await render.posts(ctx, listener.viewer, [entry]))
                    for entry, cursor in step
                ]
                if events or ctx.clock.now() - listener.active_at > HEARTBEAT_MS:
                    await write(b"".join(events) or _heartbeat(feed))
            await listener.woken.wait()


def _heartbeat(feed: LiveFeed) -> bytes:
    """Keeps proxies from closing the connection, and gives even a quiet stream a place to resume from."""
    return b": alive\nid: %b\n\n" % str(feed.cursor).encode()


async def _hung_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


router = Router("/", tags=["feed"], route_handlers=[stream_feed])
