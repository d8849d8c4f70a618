"""This process's part in one consumer group."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRebalanceListener
from aiokafka.errors import CommitFailedError, IllegalStateError

from feedloom.backends.kafka.client import TIMEOUT_SECONDS, Client
from feedloom.backends.kafka.topics import Topics
from feedloom.model.events import decode_event
from feedloom.ports.events import Batch

SESSION_MS = 6_000  # how soon a dead member's partitions move; the least that brokers allow by default
HEARTBEAT_MS = 500  # also how soon a member hears of a rebalance
WAIT_MS = 100


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, topics: Topics, group: str) -> None:
        self._topics, self._group = topics, group
        timing = {"session_timeout_ms": SESSION_MS, "heartbeat_interval_ms": HEARTBEAT_MS}
        # A fetch leaves out partitions with unread records, and they get no more until it has returned.
        timing["fetch_max_wait_ms"] = WAIT_MS
        self.client = Client(lambda: topics.consumer(group, **timing), self._join)
        self._in_hand: dict[Any, list[Any]] = {}  # kept until finished: the driver would go on to what follows it
        self._answered = 0.0

    async def take(self, limit: int) -> Batch:
        async with self.client.using() as consumer:
            try:
                async with asyncio.timeout(3 * WAIT_MS / 1000):  # the driver's own limit lapses in a rebalance
                    self._in_hand = self._in_hand or await consumer.getmany(timeout_ms=WAIT_MS, max_records=limit)
                self._answered = time.monotonic()
            except TimeoutError:
                if time.monotonic() - self._answered > 3 * TIMEOUT_SECONDS:
                    raise
        return Batch([decode_event(each.value) for part in self._in_hand.values() for each in part], self._in_hand)

    async def finish(self, batch: Batch) -> None:
        async with self.client.using() as consumer:
            if batch.events and batch.receipt is self._in_hand:
                with suppress(CommitFailedError, IllegalStateError):  # a rebalance has begun, and repeats the batch
                    await consumer.commit({place: part[-1].offset + 1 for place, part in self._in_hand.items()})
                self._in_hand = {}

    def on_partitions_revoked(self, revoked: object) -> None:
        """Every partition starts again from its committed offset, which a late commit must not move back."""
        self._in_hand = {}

    on_partitions_assigned = on_partitions_revoked

    async def _join(self, consumer: Any) -> None:
        await self._topics.ensure()
        self._in_hand, self._answered = {}, time.monotonic()
        consumer.subscribe([self._topics.name(self._group)], listener=self)
