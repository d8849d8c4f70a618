"""Moves a group's events from the outbox to its topic, and keeps account of them until they are applied.

Offsets cannot tell how old the oldest pending event is: partitions are in order of arrival, and a page of an old post
may arrive last. So each batch that enters Kafka leaves a marker in the outbox, dated by its oldest event, which is
cleared once the group has committed past it. A marker is written before the job or the parent event behind it is
finished, so the store's own backlog covers the whole chain, in one query and with Kafka down.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import structlog
from msgspec import Struct, msgpack

from feedloom.backends.kafka.topics import Offsets, Topics
from feedloom.backends.outbox import OutboxLog
from feedloom.model.changes import Job
from feedloom.model.errors import Unavailable
from feedloom.model.events import Event, Staled, encode_event
from feedloom.ports.events import Batch
from feedloom.ports.store import Claimed, Store

BATCH = 1_000
PAUSE_SECONDS = 0.03  # lets the next batch fill
MARKERS_HELD = 500
OVERDUE_SECONDS = 5

log = structlog.get_logger()


class Marker(Struct, frozen=True):
    """Field names are part of the stored format."""

    offsets: Offsets


def marker_queue(group: str) -> str:
    return f"{group}.sent"


class Relay:
    def __init__(self, store: Store, outbox: OutboxLog, topics: Topics, group: str) -> None:
        self._store, self._outbox, self._topics, self._group = store, outbox, topics, group
        self._in_hand: Batch | None = None
        self._markers: dict[bytes, tuple[Claimed, Offsets]] = {}
        self._sent = asyncio.Event()
        self._moved = self._audited = time.monotonic()

    async def send(self, events: Sequence[Event]) -> None:
        offsets = await self._topics.append(self._group, [(b"%d" % each.key, encode_event(each)) for each in events])
        born = min(event.born for event in events)
        await self._store.commit([Job(marker_queue(self._group), born, msgpack.encode(Marker(offsets)))])
        self._sent.set()

    async def run(self) -> None:
        await asyncio.gather(self._repeat(self._forward), self._repeat(self._clear_markers))

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await step()
            except Exception as error:
                unexpected = not isinstance(error, Unavailable)
                log.warning("relay waiting", group=self._group, error=str(error), exc_info=unexpected)
                await asyncio.sleep(1)

    async def _forward(self) -> None:
        """A batch that could not be sent is kept, since the store would hold it back until its claim ran out."""
        batch = self._in_hand = self._in_hand or await self._outbox.take(self._group, BATCH)
        if batch.events:
            await self.send(batch.events)
            await self._outbox.finish(self._group, batch)
        self._in_hand = None
        await asyncio.sleep(PAUSE_SECONDS if 0 < len(batch.events) < BATCH else 0)

    async def _clear_markers(self) -> None:
        if not self._markers:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):  # another process may have died with markers in hand
                    await self._sent.wait()
            self._moved = time.monotonic()
        self._sent.clear()
        await asyncio.sleep(min(0.5, PAUSE_SECONDS + (time.monotonic() - self._moved) / 10))
        if room := MARKERS_HELD - len(self._markers):
            for each in await self._store.claim(marker_queue(self._group), room):
                self._markers[each.job.payload] = each, msgpack.decode(each.job.payload, type=Marker).offsets
        if self._markers and (done := await self._passed()):
            await self._store.finish([self._markers[key][0] for key in done])
            self._markers = {key: marker for key, marker in self._markers.items() if key not in done}
            self._moved = time.monotonic()

    async def _passed(self) -> set[bytes]:
        """The markers whose records have all been applied, or are gone from Kafka and never will be."""
        committed = await self._topics.committed(self._group)
        awaited = {
            key: {partition: end for partition, end in offsets.items() if committed.get(partition, 0) < end}
            for key, (_, offsets) in self._markers.items()
        }
        passed = {key for key, offsets in awaited.items() if not offsets}
        if time.monotonic() - self._audited < OVERDUE_SECONDS or len(passed) == len(awaited):
            return passed
        held = await self._topics.held(self._group)
        lost = {
            key
            for key, offsets in awaited.items()
            if any(end - 1 not in held.get(partition, ()) for partition, end in offsets.items())
        }
        if lost:
            log.error("Kafka lost events, so caches are dropped; run `feedloom rebuild`", group=self._group)
            await self._outbox.publish([Staled(born=min(self._markers[key][0].job.born for key in lost))])
        self._audited = time.monotonic()
        return passed | lost
