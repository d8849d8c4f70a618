"""Timelines in this process's memory.

Visiting a timeline costs several cache misses, so deliveries go first to one array of small inboxes, a whole page in
one step. An inbox is emptied into its timeline when that is read, or when it is full.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Callable, Sequence
from itertools import count, repeat

import numpy as np

from feedloom.model.views import Timeline
from feedloom.ports.cache import Delivery

INBOX = 32


class _Held(Timeline):
    """Sorted at all times, so that readers can use it without a copy."""

    ids: "array[int]"
    read_at: int = 0
    row: int = 0


class Timelines:
    def __init__(self, now: Callable[[], int], size: int, inactive_seconds: float, budget: int) -> None:
        self._now, self._size, self._inactive_seconds = now, size, inactive_seconds
        self._trim_at = size + size // 10
        most = max(1, budget // (8 * (self._trim_at + INBOX) + 400))
        self._held: OrderedDict[int, _Held] = OrderedDict()  # the least recently read comes first
        self._rows: dict[int, int] = {}  # a reader's row of the inboxes; row 0 is no one's
        self._by_row: dict[int, _Held] = {}
        self._free_rows = array("i", range(most, 0, -1))
        self._inboxes = np.zeros((most + 1, INBOX), np.int64)
        self._waiting = bytearray(most + 1)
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
        if reader in self._held or not self._free_rows:
            self._drop(reader if reader in self._held else next(iter(self._held)))
        row = self._rows[reader] = self._free_rows.pop()
        held = self._held[reader] = self._by_row[row] = _Held(array("q"), 0, next(self._tickets), self._now(), row)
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
            rows = np.fromiter(map(self._rows.get, readers, repeat(0)), np.intp, len(readers))
            rows = rows[rows > 0]
            places = waiting[rows]
            self._inboxes[rows, places] = post
            waiting[rows] = places + 1
            added += len(rows)
            for row in rows[places == INBOX - 1].tolist():
                self._empty_inbox(self._by_row[row])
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
        row = self._rows.pop(reader)
        del self._held[reader], self._by_row[row]
        self._waiting[row] = 0
        self._free_rows.append(row)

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
