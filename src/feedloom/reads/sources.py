"""Where a home feed's ids come from: the timeline, the windows of pulled authors, and below those the store."""

import asyncio
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from feedloom.model.edges import Side
from feedloom.model.errors import Unavailable
from feedloom.model.ids import MAX_ID
from feedloom.model.views import Timeline, Viewer, Window
from feedloom.rules import merge
from feedloom.rules.fanout import sources_of
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_window
from feedloom.runtime.slots import Busy

FOLLOWS_IN_A_PARTIAL_FEED = 20


class Supply(Struct, frozen=True, gc=False):
    viewer: Viewer
    windows: list[Window]
    only: list[int] | None = None  # under overload, the few authors that the feed is cut down to

    async def older(self, ctx: Context, before: int, count: int) -> tuple[list[int], bool]:
        """Up to `count` ids below `before`, falling, and whether more may follow."""
        return merge.newest(self.windows, before, count) or await self._pull(ctx, count, before, 0, rising=False)

    async def newer(self, ctx: Context, after: int, count: int) -> tuple[list[int], bool]:
        return merge.oldest(self.windows, after, count) or await self._pull(ctx, count, MAX_ID, after, rising=True)

    async def _pull(self, ctx: Context, count: int, before: int, after: int, rising: bool) -> tuple[list[int], bool]:
        authors = self.only or [self.viewer.id, *self.viewer.following]
        edges = await ctx.store.edges(Side.AUTHORED, authors, count + 1, before, after, rising)
        return [at for at, _ in edges[:count]], len(edges) > count


async def supply_for(ctx: Context, viewer: Viewer) -> Supply:
    sources = sources_of(viewer, await ctx.memo.celebrities())
    try:
        timeline = await ctx.cache.timeline(viewer.id)
    except Unavailable:
        timeline = None
    window = timeline if timeline and timeline.stamp == sources.stamp else await _rebuilt(ctx, viewer, sources.stamp)
    if window is not None:
        return Supply(viewer, [window, *await ctx.memo.authored.many(sources.pulled)])
    only = {*sources.pulled, *islice(viewer.following, FOLLOWS_IN_A_PARTIAL_FEED)}
    return Supply(viewer, [Window((), MAX_ID)], None if only >= viewer.following else list(only))


async def _rebuilt(ctx: Context, viewer: Viewer, stamp: int) -> Window | None:
    """One rebuild per reader at a time, which later requests share. None when too many are under way."""
    key = viewer.id, stamp
    if (rebuild := ctx.rebuilding.get(key)) is None:
        rebuild = ctx.rebuilding[key] = asyncio.create_task(_rebuild(ctx, viewer, stamp))
        rebuild.add_done_callback(lambda _: ctx.rebuilding.pop(key))
    try:
        return await asyncio.shield(rebuild)
    except Busy:
        return None


async def _rebuild(ctx: Context, viewer: Viewer, stamp: int) -> Window:
    async with ctx.rebuild_slots.held():
        # Opened before the store is read, the timeline catches whatever that read is too early for.
        ticket = None
        with suppress(Unavailable):
            ticket = await ctx.cache.open_timeline(viewer.id)
        window = await load_window(ctx.store, list(viewer.following), ctx.settings.timeline_size)
        if ticket is not None:
            with suppress(Unavailable):
                await ctx.cache.fill_timeline(viewer.id, ticket, Timeline(window.ids, window.floor, stamp))
        ctx.stats.rebuilds += 1
        return window
