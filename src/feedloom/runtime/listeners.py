"""The open streams of one process, and which of them have news. News is only who acted, so none of it queues up."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from feedloom.model import limits
from feedloom.model.errors import TooMany, Unavailable
from feedloom.model.views import Viewer

HEARTBEAT_MS = 15_000
STALLED_MS = 45_000
ROUND_MS = 1_000  # how often streams are looked over when nothing happens
REREADS_A_SECOND = 200
REREADS_AT_ONCE = 4

_ABOUT_A_CALLER = ("tokens", "profiles", "viewers")


@dataclass(slots=True, eq=False)
class Listener:
    viewer: Viewer
    token: int
    end: Callable[[], None]
    active_at: int  # when its client last took what it was sent
    authors: set[int] = field(default_factory=set)  # who may have posted since it last looked
    lost: bool = True  # anyone may have
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Listeners:
    """Looking at every stream once per batch of news costs less than an index of all their follows would."""

    def __init__(self) -> None:
        self.most = limits.STREAMS_PER_PROCESS
        self.horizon = 0  # listeners have been told of every post with a lower id
        self.reread_slots = asyncio.Semaphore(REREADS_AT_ONCE)
        self._open: set[Listener] = set()
        self._per_user = Counter[int]()
        self._authors: set[int] = set()
        self._callers: set[int] = set()
        self._lost = False
        self._next_round = self._next_reread = 0

    def __len__(self) -> int:
        return len(self._open)

    @contextmanager
    def holding(self, listener: Listener) -> Iterator[None]:
        user = listener.viewer.id
        if self._per_user[user] >= limits.STREAMS_PER_USER:
            raise TooMany(f"over the limit of {limits.STREAMS_PER_USER} open streams a user", retry_after=5)
        if len(self._open) >= self.most:
            raise Unavailable("this server takes no more streams")
        self._open.add(listener)
        self._per_user[user] += 1
        try:
            yield
        finally:
            self._open.remove(listener)
            self._per_user[user] -= 1
            if not self._per_user[user]:
                del self._per_user[user]

    def hear(self, keys: Sequence[str] | None) -> None:
        """Watches the cache, whose invalidations are the news."""
        if self._open:
            self._lost |= keys is None
            for key in keys or ():
                table, _, number = key.partition(":")
                if table == "authored":
                    self._authors.add(int(number))
                elif table in _ABOUT_A_CALLER:
                    self._callers.add(int(number))

    def tell(self, now: int, horizon: int) -> None:
        """Wake the streams that have news or are due a heartbeat, and end those whose client takes nothing."""
        authors, callers = self._authors, self._callers
        # A cache that is down reports lost news all the time, and each report sends every stream to the store.
        lost = self._lost and now >= self._next_reread
        if lost:
            self._lost, self._next_reread = False, now + 1000 + 1000 * len(self) // REREADS_A_SECOND
        if not self._lost:
            self.horizon = horizon
        if not (authors or callers or lost or now >= self._next_round):
            return
        self._authors, self._callers, self._next_round = set(), set(), now + ROUND_MS
        quiet, stalled = now - HEARTBEAT_MS, now - STALLED_MS
        for listener in self._open:
            viewer = listener.viewer
            if viewer.id in authors or not viewer.following.isdisjoint(authors):
                listener.authors |= authors & viewer.following | authors & {viewer.id}
            elif not (lost or listener.active_at < quiet or viewer.id in callers or listener.token in callers):
                continue
            listener.lost |= lost
            listener.woken.set()
            if listener.active_at < stalled:
                listener.end()

    def close(self) -> None:
        self.most = 0
        for listener in self._open:
            listener.end()
