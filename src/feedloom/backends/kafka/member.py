"""This process's part in one consumer group."""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRebalanceListener
from aiokafka.errors import CommitFailedError, IllegalStateError

from feedloom.backends.kafka.client import Client
from feedloom.backends.kafka.topics import Topics
from feedloom.model.events import decode_event
from feedloom.ports.events import Batch

SESSION_MS = 6_000  # how soon a dead member's partitions move; the least that brokers allow by default
HEARTBEAT_MS = 500  # also how soon a member hears of a rebalance
WAIT_MS = 100
IDLE_SECONDS = 30
BATCH_SECONDS = 3_600

_TIMING = {
    "session_timeout_ms": SESSION_MS,
    "heartbeat_interval_ms": HEARTBEAT_MS,
    # A fetch leaves out partitions with unread records, and they get no more until it has returned.
    "fetch_max_wait_ms": WAIT_MS,
    "max_poll_interval_ms": BATCH_SECONDS * 1000,  # a batch that takes longer can never be committed
    "metadata_max_age_ms": 5_000,  # how soon new partitions are read
}


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, topics: Topics, group: str) -> None:
        self._topics, self._group = topics, group
        self.client = Client(lambda: topics.consumer(group, **_TIMING), self._join)
        self._in_hand: dict[Any, list[Any]] = {}  # kept until finished: the driver would go on to what follows it
        self._fetched: list[int | None] = []  # when a broker last answered for each partition
        self._leaving: asyncio.TimerHandle | None = None

    async def take(self, limit: int) -> Batch:
        async with self.client.using() as consumer:
            with suppress(TimeoutError):
                async with asyncio.timeout(3 * WAIT_MS / 1000):  # the driver's own limit lapses in a rebalance
                    self._in_hand = self._in_hand or await consumer.getmany(timeout_ms=WAIT_MS, max_records=limit)
                earlier, self._fetched = self._fetched, list(map(consumer.last_poll_timestamp, consumer.assignment()))
                if self._in_hand or self._fetched != earlier or not self._fetched:
                    self._stay()
        return Batch([decode_event(each.value) for part in self._in_hand.values() for each in part], self._in_hand)

    async def finish(self, batch: Batch) -> None:
        async with self.client.using() as consumer:
            if batch.events and batch.receipt is self._in_hand:
                with suppress(CommitFailedError, IllegalStateError):  # a rebalance has begun, and repeats the batch
                    await consumer.commit({place: part[-1].offset + 1 for place, part in self._in_hand.items()})
                self._in_hand = {}
            self._stay()

    def on_partitions_revoked(self, revoked: object) -> None:
        """Every partition starts again from its committed offset, which a late commit must not move back."""
        self._in_hand = {}

    on_partitions_assigned = on_partitions_revoked

    async def _join(self, consumer: Any) -> None:
        await self._topics.ensure()
        self._in_hand = {}
        self._stay()
        consumer.subscribe([self._topics.name(self._group)], listener=self)

    def _stay(self) -> None:
        """Put off leaving the group, which a member does once it is no longer asked, or no longer answered.

        The driver hides an outage behind empty polls, and looks for brokers at the URL's hosts only when it starts.
        """
        if self._leaving:
            self._leaving.cancel()
        seconds = BATCH_SECONDS if self._in_hand else IDLE_SECONDS
        self._leaving = asyncio.get_running_loop().call_later(seconds, self.client.drop)
