"""The consumer loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from feedloom.batching import lull
from feedloom.consumers import CONSUMERS
from feedloom.model.errors import Unavailable
from feedloom.model.events import Event
from feedloom.ports.events import DeadLetter
from feedloom.runtime.context import Consumer, Context

ATTEMPTS = 4
DRAIN_SECONDS = 10

log = structlog.get_logger()


@asynccontextmanager
async def consuming(ctx: Context) -> AsyncIterator[None]:
    """Run the consumers. On the way out each gets time to finish the batch in hand."""
    stop = asyncio.Event()
    tasks = [asyncio.create_task(_consume(ctx, consumer, stop)) for consumer in CONSUMERS]
    try:
        yield
    finally:
        stop.set()
        for late in (await asyncio.wait(tasks, timeout=DRAIN_SECONDS))[1]:
            late.cancel()
        await asyncio.wait(tasks)


async def _consume(ctx: Context, consumer: Consumer, stop: asyncio.Event) -> None:
    while not stop.is_set():
        try:
            if not consumer.runs_here(ctx):
                await asyncio.sleep(1)
            elif 0 < await work(ctx, consumer) < consumer.batch:
                await asyncio.sleep(consumer.pause)
                await lull(2 * consumer.pause, consumer.pause / 10)
            else:
                await asyncio.sleep(0)
        except Exception as error:
            log.warning(
                "consumer stalled", group=consumer.group, error=str(error), exc_info=not isinstance(error, Unavailable)
            )
            await asyncio.sleep(1)


async def work(ctx: Context, consumer: Consumer) -> int:
    """Apply one batch, and count its events. It is finished only after it has taken effect."""
    batch = await ctx.log.take(consumer.group, consumer.batch)
    if batch.events:
        try:
            await _apply(ctx, consumer, batch.events)
        except Exception:
            await asyncio.gather(*(_apply_alone(ctx, consumer, event) for event in batch.events))
        await ctx.log.finish(consumer.group, batch)
    return len(batch.events)


async def _apply(ctx: Context, consumer: Consumer, events: list[Event]) -> None:
    """An outage is no fault of the events, so it is waited out however long it lasts."""
    pause = 0.05
    while True:
        try:
            await ctx.cache.sync()
            return await consumer.apply(ctx, events)
        except Unavailable as error:
            log.warning("consumer waiting", group=consumer.group, error=str(error))
            await asyncio.sleep(pause := min(pause * 2, 0.5))


async def _apply_alone(ctx: Context, consumer: Consumer, event: Event) -> None:
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(Exception),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(0.1),
        reraise=True,
    )
    try:
        await retrying(_apply, ctx, consumer, [event])
    except Exception as error:
        log.exception("event set aside", group=consumer.group, type=type(event).__name__)
        await ctx.log.bury(DeadLetter(consumer.group, event, repr(error)))
        ctx.stats.dead_letters += 1
        if consumer.feeds_depend_on_it:
            await ctx.cache.clear()  # rebuilt timelines have no hole where this event should have landed
