"""The cached values, and which changes make which of them stale."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from feedloom.model.changes import Change, Job, Put
from feedloom.model.edges import REGISTRY, Relation
from feedloom.model.records import Kind, Token
from feedloom.model.views import Card, Celebrities, Marks, Profile, Totals, Viewer, Window
from feedloom.ports.cache import Cache
from feedloom.ports.store import Store
from feedloom.runtime import loading
from feedloom.runtime.entries import REPOST_BYTES, Entries
from feedloom.runtime.table import K, Table

V = TypeVar("V")

AUTHOR_WINDOW = 200

_RECORD_TABLES = {Kind.USER: "profiles", Kind.POST: "cards", Kind.TOKEN: "tokens", Kind.HANDLE: "handles"}

# The tables that hold something about an edge's source, and those that hold something about its target.
_EDGE_TABLES: dict[Relation, tuple[Sequence[str], Sequence[str]]] = {
    Relation.FOLLOW: (["viewers", "totals"], ["totals"]),
    Relation.BLOCK: (["viewers"], ["viewers"]),
    Relation.MUTE: (["viewers"], []),
    Relation.LIKE: (["marks"], ["cards"]),
    Relation.REPOST: (["marks", "totals"], ["cards"]),
    Relation.AUTHORED: (["authored", "totals"], []),
    Relation.REPLY: (["cards"], []),
    Relation.PULLED: (["celebrities"], []),
}


def stale_keys(changes: Iterable[Change]) -> list[str]:
    keys = set()
    for change in changes:
        if isinstance(change, Put):
            if table := _RECORD_TABLES.get(change.kind):
                keys.add(f"{table}:{change.key}")
        elif not isinstance(change, Job):
            of_source, of_target = _EDGE_TABLES.get(change.relation, ((), ()))
            keys.update([f"{table}:{change.source}" for table in of_source])
            keys.update([f"{table}:{change.target}" for table in of_target])
    return list(keys)


class Memo:
    """Weights are rough bytes of memory, rendered JSON included. The shares leave a third to timelines."""

    def __init__(self, store: Store, cache: Cache, budget: int, timeline_size: int) -> None:
        self.tables: dict[str, Table[Any, Any]] = {}

        def table(
            name: str,
            shape: Any,
            load: Callable[[list[K]], Awaitable[Sequence[V]]],
            weigh: Callable[[V], int],
            share: float,
            key_type: type[K],
        ) -> Table[K, V]:
            made = self.tables[name] = Table(name, cache, key_type, shape, load, weigh, budget * share)
            return made

        def each(load: Callable[[Store, int], Awaitable[V]]) -> Callable[[list[int]], Awaitable[list[V]]]:
            async def load_all(keys: list[int]) -> list[V]:
                return [await load(store, key) for key in keys]

            return load_all

        records = partial(loading.load_records, store)
        window = min(timeline_size, AUTHOR_WINDOW)
        cards, totals = partial(loading.load_cards, store), partial(loading.load_totals, store)
        authored = each(lambda store, author: loading.load_window(store, [author], window))
        celebrities = each(lambda store, _: loading.load_celebrities(store))

        self.cards: Table[int, Card | None] = table("cards", Card | None, cards, _card_weight, 0.25, int)
        self.profiles: Table[int, Profile | None] = table(
            "profiles", Profile | None, partial(records, Kind.USER, Profile), _profile_weight, 0.08, int
        )
        self.tokens: Table[int, Token | None] = table(
            "tokens", Token | None, partial(records, Kind.TOKEN, Token), lambda _: 350, 0.02, int
        )
        self.handles: Table[str, int | None] = table(
            "handles", int | None, partial(records, Kind.HANDLE, int), lambda _: 200, 0.01, str
        )
        self.totals = table("totals", Totals, totals, lambda _: 200, 0.01, int)
        self.viewers = table("viewers", Viewer, each(loading.load_viewer), _viewer_weight, 0.18, int)
        self.marks = table("marks", Marks, each(loading.load_marks), _marks_weight, 0.06, int)
        self.authored = table("authored", Window, authored, lambda window: 250 + 40 * len(window.ids), 0.05, int)
        self._celebrities = table("celebrities", Celebrities, celebrities, lambda _: 0, 0, int)
        self.entries = Entries(self.cards, self.profiles)
        cache.watch(self._forget)

    def celebrities(self) -> Awaitable[Celebrities]:
        return self._celebrities.one(REGISTRY)

    def _forget(self, keys: Sequence[str] | None) -> None:
        if keys is None:
            for table in self.tables.values():
                table.forget_all()
        for key in keys or ():
            name, _, rest = key.partition(":")
            if name in self.tables:
                self.tables[name].forget(rest)


def _card_weight(card: Card | None) -> int:
    if card is None:
        return 100
    if card.repost_of:
        return 900 + REPOST_BYTES
    return 1_150 + 4 * (len(card.text) + len(card.data)) + sum(700 + 4 * len(file.alt) for file in card.media)


def _profile_weight(profile: Profile | None) -> int:
    return 550 + 2 * len(profile.bio) + (400 if profile.avatar else 0) if profile else 100


def _viewer_weight(viewer: Viewer) -> int:
    return 900 + 90 * (len(viewer.following) + 2 * len(viewer.shunned))


def _marks_weight(marks: Marks) -> int:
    return 400 + 90 * (len(marks.liked) + len(marks.reposted))
