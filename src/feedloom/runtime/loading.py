"""How each cached value is read from the store."""

from collections.abc import AsyncIterator, Iterable, Sequence
from functools import cache
from typing import TypeVar

from msgspec.json import Decoder

from feedloom.model.edges import REGISTRY, Edge, Relation, Side
from feedloom.model.ids import MAX_ID
from feedloom.model.records import Key, Kind
from feedloom.model.views import Card, Celebrities, Marks, Totals, Viewer, Window
from feedloom.ports.store import Store
from feedloom.rules.fanout import PAGE, stamp_of

T = TypeVar("T")

RECENT_MARKS = 500
_decoder = cache(Decoder)


async def load_records(store: Store, kind: Kind, shape: type[T], keys: Sequence[Key]) -> list[T | None]:
    decode = _decoder(shape).decode  # type: ignore[arg-type]
    return [decode(value) if value else None for value in await store.records(kind, keys)]


async def existing(store: Store, kind: Kind, ids: Iterable[int]) -> set[int]:
    keys = list(set(ids))
    return {key for key, value in zip(keys, await store.records(kind, keys), strict=True) if value}


async def blocked_either_way(store: Store, one: int, other: int) -> bool:
    return bool(await store.linked(Relation.BLOCK, one, [other]) or await store.linked(Relation.BLOCK, other, [one]))


async def edge_pages(store: Store, side: Side, node: int, size: int = PAGE) -> AsyncIterator[list[Edge]]:
    before = MAX_ID
    while edges := await store.edges(side, [node], size, before):
        yield edges
        if len(edges) < size:
            return
        before = edges[-1][0]


async def all_edges(store: Store, side: Side, node: int) -> list[Edge]:
    return [edge async for page in edge_pages(store, side, node, 5_000) for edge in page]


async def load_cards(store: Store, ids: Sequence[int]) -> list[Card | None]:
    cards = await load_records(store, Kind.POST, Card, ids)
    if posts := [card for card in cards if card and not card.repost_of]:
        counts = await store.counts([Side.LIKERS, Side.REPOSTERS, Side.REPLIES], [card.id for card in posts])
        for card, *numbers in zip(posts, *counts, strict=True):
            card.likes, card.reposts, card.replies = numbers
    return cards


async def load_totals(store: Store, users: Sequence[int]) -> list[Totals]:
    counts = await store.counts([Side.FOLLOWERS, Side.FOLLOWING, Side.AUTHORED, Side.REPOSTED], users)
    return [Totals(fans, idols, max(0, sent - reposts)) for fans, idols, sent, reposts in zip(*counts, strict=True)]


async def load_viewer(store: Store, user: int) -> Viewer:
    follows = await all_edges(store, Side.FOLLOWING, user)
    blocking, blocked_by, muting = [
        _far_ends(await all_edges(store, side, user)) for side in (Side.BLOCKING, Side.BLOCKERS, Side.MUTING)
    ]
    stamp = stamp_of(*(at for at, _ in follows))
    return Viewer(user, _far_ends(follows), blocking, blocked_by, muting, blocking | blocked_by | muting, stamp)


async def load_marks(store: Store, user: int) -> Marks:
    """A like is newer than its post, so the latest likes include every like of a post newer than the last of them."""
    liked, reposted = [await store.edges(side, [user], RECENT_MARKS) for side in (Side.LIKED, Side.REPOSTED)]
    floor = max(edges[-1][0] if len(edges) == RECENT_MARKS else 0 for edges in (liked, reposted))
    return Marks(_far_ends(liked), _far_ends(reposted), floor)


async def load_window(store: Store, authors: Sequence[int], size: int) -> Window:
    edges = await store.edges(Side.AUTHORED, authors, size + 1)
    floor = edges.pop()[0] if len(edges) > size else 0
    return Window([at for at, _ in reversed(edges)], floor)


async def load_celebrities(store: Store) -> Celebrities:
    # In this order an account that is demoted between the two reads is both pulled and rebuilt, never neither.
    pulled = await all_edges(store, Side.PULLED, REGISTRY)
    demoted = await all_edges(store, Side.DEMOTED, REGISTRY)
    version = stamp_of(*(at for at, _ in pulled + demoted))
    return Celebrities(_far_ends(pulled), {user: at for at, user in demoted}, version)


def _far_ends(edges: Sequence[Edge]) -> frozenset[int]:
    return frozenset([other for _, other in edges]) if edges else _NONE


_NONE = frozenset[int]()
