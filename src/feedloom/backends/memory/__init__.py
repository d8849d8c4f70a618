"""The cache of an embedded server, in its own memory."""

from array import array
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from feedloom.model.views import Timeline
from feedloom.ports.cache import Delivery, Watcher

_VALUE_OVERHEAD = 250


class _Held(Timeline):
    """Sorted at all times, so that readers can use it without a copy."""

    ids: "array[int]"
    read_at: int = 0


class MemoryCache:
    def __init__(self, now: Callable[[], int], timeline_size: int, inactive_seconds: float, budget: int) -> None:
        self._now, self._size, self._inactive_seconds = now, timeline_size, inactive_seconds
        self._trim_at = timeline_size + timeline_size // 10
        self._most_timelines = max(1, budget // 3 // (8 * self._trim_at + 300))
        self._timelines: OrderedDict[int, _Held] = OrderedDict()  # the least recently read comes first
        self._tickets = count(-1, -1)
        self._watchers: list[Watcher] = []
        self._values: OrderedDict[str, tuple[bytes, float]] = OrderedDict()
        self._room = budget // 8

    async def timeline(self, reader: int) -> Timeline | None:
        if (held := self._timelines.get(reader)) is None:
            return None
        now = self._now()
        if now - held.read_at > self._inactive_seconds * 1000:
            return None
        held.read_at = now
        self._timelines.move_to_end(reader)
        return held

    async def open_timeline(self, reader: int) -> int:
        ticket = next(self._tickets)
        self._timelines[reader] = _Held(array("q"), 0, ticket, self._now())
        self._timelines.move_to_end(reader)
        if len(self._timelines) > self._most_timelines:
            self._timelines.popitem(last=False)
        return ticket

    async def fill_timeline(self, reader: int, ticket: int, timeline: Timeline) -> None:
        if (held := self._timelines.get(reader)) and held.stamp == ticket:
            delivered, held.ids = held.ids, array("q", timeline.ids)
            held.floor, held.stamp = max(held.floor, timeline.floor), timeline.stamp
            for post in delivered:
                _insert(held.ids, post)

    async def deliver(self, deliveries: Sequence[Delivery]) -> int:
        await self.shed(self._inactive_seconds)
        trim_at, added = self._trim_at, 0
        for post, readers in deliveries:
            active = [held for held in map(self._timelines.get, readers) if held is not None]
            added += len(active)
            for held in active:
                ids = held.ids
                if ids and ids[-1] >= post:
                    _insert(ids, post)
                else:
                    ids.append(post)
                if len(ids) > trim_at:
                    held.floor = max(held.floor, ids[-self._size - 1])
                    del ids[: -self._size]
        return added

    async def withdraw(self, deliveries: Sequence[Delivery]) -> None:
        for post, readers in deliveries:
            for held in map(self._timelines.get, readers):
                if held is not None and (place := bisect_left(held.ids, post)) < len(held.ids):
                    del held.ids[place : place + (held.ids[place] == post)]

    async def shed(self, idle_seconds: float) -> int:
        before, limit = len(self._timelines), self._now() - idle_seconds * 1000
        while self._timelines and next(iter(self._timelines.values())).read_at < limit:
            self._timelines.popitem(last=False)
        return before - len(self._timelines)

    async def recall(self, keys: Sequence[str]) -> tuple[list[bytes | None], bytes | None]:
        return [None] * len(keys), None

    async def keep(self, ticket: bytes, copies: Mapping[str, bytes]) -> None:
        """There is no other process to share copies with."""

    async def invalidate(self, keys: Sequence[str] | None) -> None:
        for watcher in self._watchers:
            watcher(keys)

    async def clear(self) -> None:
        self._timelines.clear()
        await self.invalidate(None)

    def watch(self, watcher: Watcher) -> None:
        self._watchers.append(watcher)

    async def sync(self) -> None:
        """Watchers have heard everything already."""

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        now = self._now()
        return [held[0] if held and held[1] > now else None for held in map(self._values.get, keys)]

    async def put(self, values: Mapping[str, bytes], seconds: float) -> None:
        for key, value in values.items():
            self._hold(key, value, self._now() + seconds * 1000)

    async def tally(self, key: str, seconds: float) -> int:
        now = self._now()
        value, expires = self._values.get(key, (b"0", 0))
        number, expires = (int(value) + 1, expires) if expires > now else (1, now + seconds * 1000)
        self._hold(key, b"%d" % number, expires)
        return number

    def _hold(self, key: str, value: bytes, expires: float) -> None:
        if old := self._values.pop(key, None):
            self._room += len(old[0]) + _VALUE_OVERHEAD
        self._values[key] = value, expires
        self._room -= len(value) + _VALUE_OVERHEAD
        while self._room < 0:
            self._room += len(self._values.popitem(last=False)[1][0]) + _VALUE_OVERHEAD


def _insert(ids: "array[int]", post: int) -> None:
    place = bisect_left(ids, post)
    if place == len(ids) or ids[place] != post:
        ids.insert(place, post)
