"""Invalidation that must happen even when the writer died, lost the cache, or was another program."""

from feedloom.model.events import Event, Imported, Staled
from feedloom.runtime.context import Consumer, Context


async def invalidate(ctx: Context, events: list[Event]) -> None:
    keys: set[str] = set()
    for event in events:
        if not isinstance(event, Staled) or event.keys is None:
            return await ctx.cache.clear()
        keys.update(event.keys)
    return await ctx.cache.invalidate(list(keys))


async def rebuild_timelines(ctx: Context) -> None:
    """Drops all that is cached, here and in every server. Each timeline is rebuilt when it is next read."""
    await ctx.publish(Staled())
    await ctx.cache.clear()


async def rebuild_counters(ctx: Context) -> None:
    await ctx.store.recount()
    await rebuild_timelines(ctx)


CACHES = Consumer("caches", (Staled, Imported), invalidate, batch=1_000, feeds_depend_on_it=True)
