"""The feature store: readers' histories and authors' paces, in the cache. Any of it can be worked out again."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec import Struct, msgpack

from feedloom.model.edges import Side
from feedloom.model.ids import ms_of
from feedloom.model.ranking import Deed, Engagement, History, Pace
from feedloom.model.records import Kind
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records

F = TypeVar("F", History, Pace)

KEPT_SECONDS = 24 * 3_600
HISTORY_LENGTH = 300
HALF_LIFE_MS = 30 * 86_400_000
PACE_LENGTH = 50
AT_ONCE = 16

_VOIDED = "features1:voided"  # features computed up to this time do not count


class _Ties(Struct, gc=False):
    """The part of a post's record that says whom it concerns."""

    author: int
    reply_to: int = 0
    reply_to_author: int = 0


async def engagements_of(ctx: Context, user: int, limit: int, after: int = 0) -> list[Engagement]:
    """The user's latest likes and reposts, and the replies among their latest posts; up to `limit` of each."""
    liked, reposted, sent = [
        await ctx.store.edges(side, [user], limit, after=after) for side in (Side.LIKED, Side.REPOSTED, Side.AUTHORED)
    ]
    posts = list({post for _, post in (*liked, *reposted, *sent)})
    ties = dict(zip(posts, await load_records(ctx.store, Kind.POST, _Ties, posts), strict=True))
    acts = [
        Engagement(at, deed, post, found.author)
        for deed, edges in ((Deed.LIKE, liked), (Deed.REPOST, reposted))
        for at, post in edges
        if (found := ties[post])
    ]
    replies = [(at, found) for at, post in sent if (found := ties[post]) and found.reply_to]
    return acts + [Engagement(at, Deed.REPLY, reply.reply_to, reply.reply_to_author) for at, reply in replies]


async def _history(ctx: Context, user: int) -> History:
    now = ctx.clock.now()
    authors = defaultdict[int, list[float]](lambda: [0.0, 0.0, 0.0])
    for act in await engagements_of(ctx, user, HISTORY_LENGTH):
        if act.author != user:
            authors[act.author][act.deed] += 0.5 ** (max(0, now - ms_of(act.at)) / HALF_LIFE_MS)
    return History(now, dict(authors))


async def _pace(ctx: Context, user: int) -> Pace:
    now = ctx.clock.now()
    sent = await ctx.store.edges(Side.AUTHORED, [user], PACE_LENGTH)
    return Pace(now, len(sent), ms_of(sent[-1][0]) if sent else now)


@dataclass(frozen=True)
class Shelf(Generic[F]):
    """One kind of feature, by user. A user has one only once a ranked page has needed it."""

    prefix: str
    decode: Callable[[bytes], F]
    compute: Callable[[Context, int], Awaitable[F]]

    async def many(self, ctx: Context, users: Sequence[int]) -> dict[int, F]:
        found = await self._held(ctx, users)
        return found | await self._fill(ctx, [user for user in users if user not in found])

    async def refresh(self, ctx: Context, users: Sequence[int], most: int) -> None:
        """Work out again what is held for these users. Past `most` it is dropped, and left to the next reader."""
        held = list(await self._held(ctx, users))
        await self._fill(ctx, held[:most])
        if rest := held[most:]:
            await ctx.cache.put({f"{self.prefix}{user}": b"" for user in rest}, 1)

    async def _held(self, ctx: Context, users: Sequence[int]) -> dict[int, F]:
        voided, *values = await ctx.cache.get([_VOIDED, *[f"{self.prefix}{user}" for user in users]])
        oldest = int(voided or 0)
        return {
            user: feature
            for user, value in zip(users, values, strict=True)
            if value and (feature := self.decode(value)).computed > oldest
        }

    async def _fill(self, ctx: Context, users: Sequence[int]) -> dict[int, F]:
        """A few at a time, so that other requests get their turn at the store and the processor."""
        made: dict[int, F] = {}
        for start in range(0, len(users), AT_ONCE):
            some = users[start : start + AT_ONCE]
            made.update(zip(some, await asyncio.gather(*(self.compute(ctx, user) for user in some)), strict=True))
            await ctx.cache.put({f"{self.prefix}{user}": msgpack.encode(made[user]) for user in some}, KEPT_SECONDS)
        return made


HISTORIES = Shelf("features1:history:", msgpack.Decoder(History).decode, _history)
PACES = Shelf("features1:pace:", msgpack.Decoder(Pace).decode, _pace)


async def void_features(ctx: Context) -> None:
    await ctx.cache.put({_VOIDED: b"%d" % ctx.clock.now()}, KEPT_SECONDS)
