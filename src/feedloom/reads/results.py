"""Paging through search results whose best part is ranked, while posts and likes keep coming.

A search is a series of disjoint matches. Of each, a pool of likely winners is ranked once and kept in the cache, and
the rest follow newest first. So a walk gives everything that matched when it began, once.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from msgspec import Struct, msgpack

from feedloom.model.errors import Unavailable
from feedloom.model.ids import MAX_ID, id_at
from feedloom.model.search import Collection, Match, Span
from feedloom.reads.paging import Stretch, fill
from feedloom.rules.cursors import parse_part
from feedloom.rules.tokens import digest_of
from feedloom.runtime.context import Context

T = TypeVar("T")

POOL_SECONDS = 1_800
_STAGE = MAX_ID + 1  # a position is a stage times this, plus a place in its pool or the last id of its rest


class Pool(Struct, frozen=True, array_like=True):
    ids: list[int]
    whole: bool  # nothing else matches


class Found(Struct, Generic[T], frozen=True):
    items: list[T]
    cursor: str | None


@dataclass
class Walk(Generic[T]):
    ctx: Context
    collection: Collection
    name: str
    """Differs between viewers and between queries."""
    matches: Sequence[Match]
    span: Span
    rank: Callable[[int, Span, Sequence[int]], Awaitable[Pool]]
    """Makes the pool of a match, given its number and the pool before it."""
    show: Callable[[Sequence[int]], Awaitable[Mapping[int, T]]]
    _pools: dict[int, Pool] = field(default_factory=dict)
    _resumed: bool = False

    async def page(self, cursor: str | None, limit: int) -> Found[T]:
        ceiling, position = _parse(cursor) if cursor else (id_at(self.ctx.clock.now() + 1), 0)
        self.span, self._resumed = Span(self.span.start, min(self.span.end, ceiling)), bool(cursor)
        self.name = f"search:{digest_of(self.name)}:{ceiling}"
        page = await fill(self._stretch, position, limit)
        if not page.more:
            return Found(page.items, None)
        with suppress(Unavailable):
            pools = {f"{self.name}:{number}": msgpack.encode(pool) for number, pool in self._pools.items()}
            await self.ctx.cache.put(pools, POOL_SECONDS)
        return Found(page.items, f"{ceiling}.{page.position // _STAGE}.{page.position % _STAGE}")

    async def _stretch(self, position: int, count: int) -> Stretch[T]:
        first, place = divmod(position, _STAGE)
        ahead: list[tuple[int, int]] = []
        for stage in range(first, 2 * len(self.matches)):
            found = await self._after(stage, place if stage == first else 0, count + 1 - len(ahead))
            ahead += [(stage * _STAGE + at, each) for at, each in found]
            if len(ahead) > count:
                break
        shown = await self.show([each for _, each in ahead[:count]])
        items = {at: shown[each] for at, each in ahead[:count] if each in shown}
        return [at for at, _ in ahead[:count]], items, len(ahead) > count

    async def _after(self, stage: int, place: int, count: int) -> list[tuple[int, int]]:
        number, is_rest = divmod(stage, 2)
        pool = await self._pool(number)
        if not is_rest:
            return list(enumerate(pool.ids, 1))[place : place + count]
        if pool.whole:
            return []
        span, ranked = Span(self.span.start, min(self.span.end, place or MAX_ID)), set(pool.ids)
        newest = await self.ctx.search.newest(self.collection, self.matches[number], span, count + len(ranked))
        return [(each, each) for each in newest if each not in ranked][:count]

    async def _pool(self, number: int) -> Pool:
        """One that the cache has lost is ranked again, and differs only by what has been liked or deleted since."""
        if number not in self._pools:
            kept = None
            with suppress(Unavailable):
                kept = (await self.ctx.cache.get([f"{self.name}:{number}"]))[0] if self._resumed else None
            if kept:
                self._pools[number] = msgpack.decode(kept, type=Pool)
            else:
                before = (await self._pool(number - 1)).ids if number else []
                self._pools[number] = await self.rank(number, self.span, before)
        return self._pools[number]


def _parse(cursor: str) -> tuple[int, int]:
    ceiling, _, rest = cursor.partition(".")
    stage, _, place = rest.partition(".")
    return parse_part(ceiling), parse_part(stage) * _STAGE + parse_part(place)
