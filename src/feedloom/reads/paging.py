"""Filling a page from a list of which some entries are hidden."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from feedloom.model.edges import Side
from feedloom.model.ids import MAX_ID
from feedloom.runtime.context import Context

T = TypeVar("T")

MOST_SCANNED = 5_000  # past this many entries a page goes out short, with a cursor
LARGEST_STRETCH = 1_000

Stretch = tuple[Sequence[int], Mapping[int, T], bool]
"""The positions that come next, the items of those to be shown, in order, and whether more positions may follow."""


class Page(Struct, Generic[T], gc=False):
    items: list[T]
    position: int  # of the last entry consumed
    more: bool


async def fill(fetch: Callable[[int, int], Awaitable[Stretch[T]]], position: int, limit: int) -> Page[T]:
    items: list[T] = []
    count, scanned = limit, 0
    while True:
        positions, shown, more = await fetch(position, count)
        items += shown.values()
        if (surplus := len(items) - limit) >= 0:
            position = [*shown][-1 - surplus]
            return Page(items[:limit] if surplus else items, position, more or position != positions[-1])
        position = positions[-1] if positions else position
        scanned += len(positions)
        if not more or scanned >= MOST_SCANNED:
            return Page(items, position, more)
        count = min(max(limit - len(items), scanned - len(items)) * 2, LARGEST_STRETCH)


async def edge_page(
    ctx: Context,
    side: Side,
    node: int,
    show: Callable[[list[int]], Awaitable[Mapping[int, T]]],
    position: int,
    limit: int,
    rising: bool = False,
) -> Page[T]:
    """A page of what stands at the far end of a node's edges. `show` leaves out what is hidden."""

    async def fetch(position: int, count: int) -> Stretch[T]:
        before, after = (MAX_ID, position) if rising else (position, 0)
        found = await ctx.store.edges(side, [node], count + 1, before, after, rising)
        edges = found[:count]
        shown = await show([other for _, other in edges])
        return [at for at, _ in edges], {at: shown[other] for at, other in edges if other in shown}, found != edges

    return await fill(fetch, position, limit)
