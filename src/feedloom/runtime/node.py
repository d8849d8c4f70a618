"""This process's place among the others: a leased node number, and the ids that it gives out."""

import random
from contextlib import suppress

from msgspec import Struct
from msgspec.json import decode, encode

from feedloom.model.changes import Outdated, Put
from feedloom.model.errors import Refused, Unavailable
from feedloom.model.ids import NODES, SEQUENCES, id_at
from feedloom.model.records import Kind
from feedloom.ports.store import Store
from feedloom.runtime.clock import Clock

LEASE_MS = 30_000
MOST_CATCH_UP_MS = 86_400_000  # a lease from further ahead was written by a clock that is not worth following


class Lease(Struct, frozen=True):
    until: int  # no id of this node is dated later
    place: str  # the host and the data folder
    setup: str  # what must match for two processes to serve side by side; empty for one that does not serve
    written: int = 0


class Node:
    def __init__(self, store: Store, clock: Clock, place: str, setup: str) -> None:
        self._store, self._clock, self.place, self.setup = store, clock, place, setup
        self._held: bytes | None = None
        self.number = self._until = self._ms = self._sequence = 0

    def next_id(self) -> int:
        """Ids whose low bits seldom varied would collide in dicts. So the sequence runs on from one millisecond to
        the next, and the node numbers all move round by one, which keeps them apart.
        """
        self._sequence = (self._sequence + 1) % SEQUENCES
        self._ms = max(self._clock.now(), self._ms + (self._sequence == 0))
        if self._ms > self._until:
            raise Unavailable("the store has been out of reach for too long to make ids")
        return id_at(self._ms, (self.number + self._ms) % NODES, self._sequence)

    async def renew(self) -> None:
        """Extend the lease once a third of it has passed, or take another number if it was lost.

        A process whose system clock is behind the others', or behind its own past, takes the time from the leases
        and renews at every call. Otherwise its posts would fall below cursors that readers hold already.
        """
        if unsure := not self._held or self._clock.is_ahead():
            times = [lease.written for lease in (await self._leases()).values()]
            limit = self._clock.now() + MOST_CATCH_UP_MS
            self._clock.catch_up(max((each for each in times if each < limit), default=0))
        now = self._clock.now()
        if not unsure and self._until - now > LEASE_MS * 2 // 3:
            return
        if self._held and await self._write(self.number, self._held, now + LEASE_MS):
            return
        for number in random.sample(range(NODES), NODES):
            (held,) = await self._store.records(Kind.NODE, [number])
            free = held is None or decode(held, type=Lease).until < now
            if free and await self._write(number, held, now + LEASE_MS):
                return
        raise Refused(f"all {NODES} node numbers are in use")

    async def release(self) -> None:
        with suppress(Unavailable):
            await self._write(self.number, self._held, max(self._ms, self._clock.now()))

    async def others(self) -> dict[int, Lease]:
        """The other processes that serve, or did until moments ago, by node number."""
        leases, now = await self._leases(), self._clock.now()
        return {
            number: each for number, each in leases.items() if each.setup and each.until > now and number != self.number
        }

    async def _leases(self) -> dict[int, Lease]:
        puts = [put async for batch in self._store.scan_records(Kind.NODE) for put in batch]
        return {int(put.key): decode(put.value, type=Lease) for put in puts if put.value}

    async def _write(self, number: int, expect: bytes | None, until: int) -> bool:
        value = encode(Lease(until, self.place, self.setup, self._clock.now()))
        try:
            await self._store.commit([Put(Kind.NODE, number, value, expect)])
        except Outdated:
            return False
        self.number, self._held, self._until = number, value, until
        return True
