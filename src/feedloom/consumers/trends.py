"""Counts public posts into the trend buckets. Deletes need no event: a reader checks each candidate's posts."""

import asyncio
from collections.abc import Iterable

from feedloom.model.changes import Put
from feedloom.model.events import Event, Imported, PostEdited, PostPublished
from feedloom.model.ids import id_at, ms_of
from feedloom.model.records import Kind
from feedloom.reads.trends import public_posts
from feedloom.rules.buckets import voice
from feedloom.rules.trends import HISTORY, by_slot
from feedloom.runtime.buckets import add_to_buckets
from feedloom.runtime.context import Consumer, Context

ROUND = 10_000  # posts in one update of the buckets
SLICE = 100  # posts read between two turns of the event loop


async def count(ctx: Context, events: list[Event]) -> None:
    posts = {event.post for event in events if isinstance(event, PostPublished | PostEdited)}
    await _count_posts(ctx, posts.union(*(event.posts for event in events if isinstance(event, Imported))))


async def rebuild_trends(ctx: Context) -> None:
    for kind in (Kind.TREND_COUNTS, Kind.TREND_DETAIL):
        async for records in ctx.store.scan_records(kind):
            await ctx.store.commit([Put(kind, each.key, None) for each in records])
    oldest, posts = id_at(ctx.clock.now() - HISTORY), []
    async for records in ctx.store.scan_records(Kind.POST):
        posts += [post for each in records if (post := int(each.key)) >= oldest]
    await _count_posts(ctx, posts)


async def _count_posts(ctx: Context, posts: Iterable[int]) -> None:
    """In order of time, so that a round touches few buckets."""
    oldest = id_at(ctx.clock.now() - HISTORY)
    ids = sorted(post for post in posts if post >= oldest)
    for start in range(0, len(ids), ROUND):
        heard = []
        for at in range(start, min(start + ROUND, len(ids)), SLICE):
            for post, author in await public_posts(ctx, ids[at : at + SLICE]):
                heard.append((ms_of(post.id), post.location or author.location, voice(post.id, author.id, post.text)))
            await asyncio.sleep(0)
        now = ctx.clock.now()
        await add_to_buckets(ctx.store, by_slot(heard, now), now)


# A batch rewrites whole buckets, so batches are few and large.
TRENDS = Consumer("trends", (PostPublished, PostEdited, Imported), count, batch=ROUND, pause=1)
