"""Everything that an action, a read or a consumer works with."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from feedloom.model.changes import Change
from feedloom.model.errors import Unavailable
from feedloom.model.events import Event, Staled
from feedloom.model.views import Window
from feedloom.ports.cache import Cache
from feedloom.ports.events import EventLog
from feedloom.ports.files import Files
from feedloom.ports.search import SearchIndex
from feedloom.ports.store import Store
from feedloom.runtime.clock import Clock
from feedloom.runtime.foresight import foresee, standing
from feedloom.runtime.listeners import Listeners
from feedloom.runtime.memo import Memo, stale_keys
from feedloom.runtime.node import Node
from feedloom.runtime.ranking import Ranker
from feedloom.runtime.slots import Slots
from feedloom.runtime.stats import Latencies, Stats
from feedloom.settings import Settings


@dataclass(slots=True, kw_only=True)
class Context:
    settings: Settings
    clock: Clock
    store: Store
    cache: Cache
    log: EventLog
    files: Files
    search: SearchIndex
    node: Node
    memo: Memo
    ranker: Ranker
    installation: str  # a random name for this store's data, which keeps its cache keys apart from another's
    stats: Stats = field(default_factory=Stats)
    latencies: Latencies = field(default_factory=Latencies)
    listeners: Listeners = field(default_factory=Listeners)
    horizon: int = 0  # every post with a lower id has been committed and delivered
    rebuilding: dict[tuple[int, int], asyncio.Task[Window]] = field(default_factory=dict)
    # Under half of the store's connections, so that a storm of rebuilds holds up nothing else.
    rebuild_slots: Slots = field(default_factory=lambda: Slots("timelines are being rebuilt", 4, wait_seconds=1))
    # The largest picture takes some 500 MB while it is decoded.
    cleaning_slots: Slots = field(default_factory=lambda: Slots("uploads are being completed", 2, wait_seconds=15))
    files_are_here: bool = True  # this process can reach the uploaded files
    search_is_here: bool = True  # this process's index is the one that the search consumer feeds
    trend_turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def commit(self, changes: Sequence[Change], *events: Event) -> None:
        """Make changes durable together with their events, and drop what they make stale."""
        stale = stale_keys(changes)
        alone = not (self.settings.cache_url or self.settings.store_url)
        if stale and not alone:
            # A shared cache may be out of reach or outlive us, and a remote store may commit after we have given up
            # on it. So a consumer invalidates once more.
            events = (*events, Staled(tuple(stale)))
        revisions = foresee(self.memo, changes) if alone else []
        try:
            await self.log.commit(changes, self._dated(events))
            revisions = standing(revisions)
        finally:
            with suppress(Unavailable):
                await self.cache.invalidate(stale)
        for table, key, _, value in revisions:
            table.hold(key, value)

    async def commit_past_caches(self, changes: Sequence[Change], *events: Event) -> None:
        """For bulk loads, which have all caches dropped instead: that is cheaper than key by key."""
        if changes:
            await self.log.commit(changes, self._dated(events))

    @property
    def edges_a_bulk_commit(self) -> int:
        """A commit to SQLite writes out every page that it touches, and edges touch pages all over: fewer pay."""
        return 5_000 if self.settings.store_url else 25_000

    async def publish(self, *events: Event) -> None:
        await self.log.publish(self._dated(events))

    def _dated(self, events: Sequence[Event]) -> Sequence[Event]:
        now = self.clock.now()
        for event in events:
            event.born = event.born or now
        return events


@dataclass(frozen=True, slots=True)
class Consumer:
    """Keeps one kind of derived data. `apply` must bear repeats, any order, and other processes doing the same."""

    group: str
    events: tuple[type[Event], ...]
    apply: Callable[[Context, list[Event]], Awaitable[None]]
    batch: int = 500
    pause: float = 0.1  # seconds of rest after a batch that was not full; up to thrice that while the process is busy
    feeds_depend_on_it: bool = False
    runs_here: Callable[[Context], bool] = lambda _: True
