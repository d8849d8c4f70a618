"""Timelines in this process's memory.

Visiting a timeline costs several cache misses, so deliveries go first to one array of small inboxes, a whole page in
one step. An inbox is emptied into its timeline when that is read, or when it is full.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from feedloom.model.ids import MAX_ID
from feedloom.model.views import Timeline
from feedloom.ports.cache import Delivery

INBOX = 32


class _Held(Timeline):
    """Sorted at all times, so that readers can use it without a copy."""

    ids: "array[int]"
    read_at: int = 0
    row: int = 0


class _Rows:
    """Which reader has which inbox. A dict would take ten times as long to look up a page of readers."""

    def __init__(self, size: int) -> None:
        self.free = array("i", range(size - 1, -1, -1))
        self.owners = np.full(size + 1, MAX_ID)  # the spare one ends every search
        self._order = np.arange(size + 1)
        self._sorted: NDArray[np.int64] | None = None

    def take(self, reader: int) -> int:
        row = self.free.pop()
        self.owners[row], self._sorted = reader, None
        return row

    def give_back(self, row: int) -> None:
        self.owners[row], self._sorted = MAX_ID, None
        self.free.append(row)

    def of(self, readers: Sequence[int]) -> NDArray[np.intp]:
        if self._sorted is None:  # the last order is nearly right, which makes this quick
            self._order = self._order[self.owners[self._order].argsort(kind="stable")]
            self._sorted = self.owners[self._order]
        wanted = np.array(readers, np.int64)
        wanted.sort()
        places = self._sorted.searchsorted(wanted)
        rows: NDArray[np.intp] = self._order[places[self._sorted[places] == wanted]]
        return rows


class Timelines:
    def __init__(self, now: Callable[[], int], size: int, inactive_seconds: float, budget: int) -> None:
        self._now, self._size, self._inactive_seconds = now, size, inactive_seconds
        self._trim_at = size + size // 10
        most = max(1, budget // (8 * (self._trim_at + INBOX) + 400))
        self._held: OrderedDict[int, _Held] = OrderedDict()  # the least recently read comes first
        self._rows = _Rows(most)
        self._inboxes = np.zeros((most, INBOX), np.int64)
        self._waiting = bytearray(most)
        self._tickets = count(-1, -1)

    async def timeline(self, reader: int) -> Timeline | None:
        now = self._now()
        if (held := self._held.get(reader)) is None or now - held.read_at > self._inactive_seconds * 1000:
            return None
        held.read_at = now
        self._held.move_to_end(reader)
        if self._waiting[held.row]:
            self._empty_inbox(held)
        return held

    async def open_timeline(self, reader: int) -> int:
        if reader in self._held or not self._rows.free:
            self._drop(reader if reader in self._held else next(iter(self._held)))
        held = self._held[reader] = _Held(array("q"), 0, next(self._tickets), self._now(), self._rows.take(reader))
        return held.stamp

    async def fill_timeline(self, reader: int, ticket: int, timeline: Timeline) -> None:
        if (held := self._held.get(reader)) and held.stamp == ticket:
            delivered, held.ids = held.ids, array("q", timeline.ids)
            held.floor, held.stamp = max(held.floor, timeline.floor), timeline.stamp
            for post in delivered:
                _insert(held.ids, post)

    async def deliver(self, deliveries: Sequence[Delivery]) -> int:
        await self.shed(self._inactive_seconds)
        waiting, added = np.frombuffer(self._waiting, np.uint8), 0
        for post, readers in deliveries:
            rows = self._rows.of(readers)
            places = waiting[rows]
            self._inboxes[rows, places] = post
            waiting[rows] = places + 1
            added += len(rows)
            for reader in self._rows.owners[rows[places == INBOX - 1]].tolist():
                self._empty_inbox(self._held[reader])
        return added

    async def withdraw(self, deliveries: Sequence[Delivery]) -> None:
        for post, readers in deliveries:
            for held in filter(None, map(self._held.get, readers)):
                if self._waiting[held.row]:
                    self._empty_inbox(held)
                del held.ids[bisect_left(held.ids, post) : bisect_right(held.ids, post)]

    async def shed(self, idle_seconds: float) -> int:
        before, limit = len(self._held), self._now() - idle_seconds * 1000
        while self._held and self._held[oldest := next(iter(self._held))].read_at < limit:
            self._drop(oldest)
        return before - len(self._held)

    def _drop(self, reader: int) -> None:
        row = self._held.pop(reader).row
        self._waiting[row] = 0
        self._rows.give_back(row)

    def _empty_inbox(self, held: _Held) -> None:
        posts, ids = self._inboxes[held.row, : self._waiting[held.row]], held.ids
        self._waiting[held.row] = 0
        posts.sort()
        if ids and ids[-1] >= posts[0]:
            for post in posts.tolist():
                _insert(ids, post)
        else:
            ids.frombytes(posts.tobytes())
        if len(ids) > self._trim_at:
            held.floor = max(held.floor, ids[-self._size - 1])
            del ids[: -self._size]


def _insert(ids: "array[int]", post: int) -> None:
    place = bisect_left(ids, post)
    if place == len(ids) or ids[place] != post:
        ids.insert(place, post)
