"""Trends for a location: each place's list, cached, then blended and put through the operator's rules."""

import time
from collections.abc import Sequence
from contextlib import suppress

from datasketches import count_min_sketch
from msgspec import Struct, msgpack

from feedloom.model import limits
from feedloom.model.errors import Unavailable
from feedloom.model.records import Kind, Post
from feedloom.model.views import STRANGER, Profile
from feedloom.reads.rising import rising
from feedloom.rules.buckets import Bucket
from feedloom.rules.trends import Slot, Trend, TrendRules, blend, curate, places
from feedloom.rules.validation import check_length
from feedloom.rules.visibility import sees_posts_of
from feedloom.runtime.buckets import load_buckets, load_sketches
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records

# A list is kept for 50 times as long as it took to make, within these seconds: a small community's is always fresh.
_KEPT_FOR, _LEAST_SECONDS, _MOST_SECONDS = 50, 1, 55


class _Cached(Struct, frozen=True):
    until: int
    trends: list[Trend]


async def trends_at(ctx: Context, location: str, limit: int) -> list[Trend]:
    check_length(location, limits.LOCATION_LENGTH, "location")
    return curate(blend([await _trends_of(ctx, place) for place in places(location)]), await trend_rules(ctx))[:limit]


async def trend_rules(ctx: Context) -> TrendRules:
    return (await load_records(ctx.store, Kind.TREND_RULES, TrendRules, [0]))[0] or TrendRules()


async def public_posts(ctx: Context, ids: Sequence[int]) -> list[tuple[Post, Profile]]:
    """Those that have text and that anyone may see. Read past the cache, which they would only crowd."""
    posts = [post for post in await load_records(ctx.store, Kind.POST, Post, ids) if post and post.text]
    authors = await ctx.memo.profiles.many([post.author for post in posts])
    return [(post, by) for post, by in zip(posts, authors, strict=True) if by and sees_posts_of(STRANGER, by)]


async def _trends_of(ctx: Context, place: str) -> list[Trend]:
    if (trends := await _recall(ctx, place)) is not None:
        return trends
    async with ctx.trend_turn:  # one refresh at a time: those who waited for it then find it cached
        if (trends := await _recall(ctx, place)) is not None:
            return trends
        now, started = ctx.clock.now(), time.monotonic()
        trends = await rising(_Live(ctx), place, now)
        seconds = min(max(_KEPT_FOR * (time.monotonic() - started), _LEAST_SECONDS), _MOST_SECONDS)
        with suppress(Unavailable):
            cached = _Cached(now + int(seconds * 1000), trends)
            await ctx.cache.put({f"trends:{place}": msgpack.encode(cached)}, seconds)
        return trends


async def _recall(ctx: Context, place: str) -> list[Trend] | None:
    with suppress(Unavailable):
        (value,) = await ctx.cache.get([f"trends:{place}"])
        if value and (cached := msgpack.decode(value, type=_Cached)).until > ctx.clock.now():
            return cached.trends
    return None


class _Live(Struct, frozen=True):
    ctx: Context

    async def buckets(self, slots: Sequence[Slot]) -> dict[Slot, Bucket]:
        return await load_buckets(self.ctx.store, slots)

    async def sketches(self, slots: Sequence[Slot]) -> dict[Slot, count_min_sketch]:
        return await load_sketches(self.ctx.store, slots)

    async def public_texts(self, posts: Sequence[int]) -> list[str | None]:
        texts = {post.id: post.text for post, _ in await public_posts(self.ctx, posts)}
        return list(map(texts.get, posts))
