"""What every process does now and then."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import structlog

from feedloom.actions.search import settle_index
from feedloom.actions.served import write_served
from feedloom.actions.storage import find_files
from feedloom.consumers import FEED_GROUPS
from feedloom.consumers.media import sweep_uploads
from feedloom.model.errors import Unavailable
from feedloom.model.ids import id_at
from feedloom.ports.store import COMMIT_MS
from feedloom.reads.live import relay_news
from feedloom.reads.metrics import SHARE_SECONDS, share_report
from feedloom.rules.fanout import idle_limit
from feedloom.runtime.context import Context

Chore = Callable[[Context], Awaitable[object]]

log = structlog.get_logger()


async def advance_horizon(ctx: Context) -> None:
    now = ctx.clock.now()
    oldest = (await ctx.log.backlog(FEED_GROUPS)).oldest
    await ctx.cache.sync()
    ctx.horizon = max(ctx.horizon, id_at(min(now, oldest or now) - COMMIT_MS))


async def shed_fan_out(ctx: Context) -> None:
    """When deliveries fall far behind, give up the timelines of those who have been away longest."""
    lag = (await ctx.log.backlog(FEED_GROUPS)).lag_seconds(ctx.clock.now())
    if idle := idle_limit(lag, ctx.settings.inactive_days * 86_400):
        shed = await ctx.cache.shed(idle)
        ctx.stats.timelines_shed += shed


RENEWING: list[tuple[float, Chore]] = [(1, lambda ctx: ctx.node.renew())]
SERVING: list[tuple[float, Chore]] = [
    (0.02, relay_news),
    (0.25, advance_horizon),
    (2, settle_index),
    (2, find_files),
    (1, write_served),
    (SHARE_SECONDS, share_report),
    (5, lambda ctx: ctx.store.sweep()),
    (10, shed_fan_out),
    (300, sweep_uploads),
]


@asynccontextmanager
async def keeping_up(ctx: Context, chores: list[tuple[float, Chore]]) -> AsyncIterator[None]:
    async def repeat(seconds: float, chore: Chore) -> None:
        while True:
            await asyncio.sleep(seconds)
            try:
                await chore(ctx)
            except Unavailable:
                pass
            except Exception:
                log.exception("chore failed")

    tasks = [asyncio.create_task(repeat(*each)) for each in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
