"""The event log on Kafka, fed from the outbox. Each group has its queue there, and a topic here."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

from aiokafka import TopicPartition
from msgspec import json

from feedloom.backends.kafka.client import Client
from feedloom.backends.kafka.member import Member
from feedloom.backends.kafka.relay import Relay, marker_queue
from feedloom.backends.kafka.topics import DEAD, Topics
from feedloom.backends.kafka.url import parse_url
from feedloom.backends.outbox import OutboxLog
from feedloom.model.changes import Change, Job
from feedloom.model.events import Event, PageDue, encode_event
from feedloom.ports.events import Batch, DeadLetter, Subscriptions
from feedloom.ports.store import Backlog, Store


@asynccontextmanager
async def open_kafka(
    url: str, store: Store, subscriptions: Subscriptions, installation: str, relaying: bool
) -> AsyncIterator["KafkaLog"]:
    """Waits for no broker. Unless it is `relaying`, the log talks to none until it is asked for events."""
    address = parse_url(url)
    wide = address.options.partitions
    partitions = {group: wide if PageDue in types else -(-wide // 4) for group, types in subscriptions.items()}
    log = KafkaLog(store, subscriptions, Topics(address, installation, partitions))
    if relaying:
        log.start_relays()
    async with aclosing(log):
        yield log


class KafkaLog:
    def __init__(self, store: Store, subscriptions: Subscriptions, topics: Topics) -> None:
        self._store, self._topics = store, topics
        self._outbox = OutboxLog(store, subscriptions)
        self._relays = {group: Relay(store, self._outbox, topics, group) for group in subscriptions}
        self._members = {group: Member(topics, group) for group in subscriptions}
        self._page_relays = [self._relays[group] for group, types in subscriptions.items() if PageDue in types]
        self._tasks: list[asyncio.Task[Any]] = []

    def start_relays(self) -> None:
        # The topics are made at once, so that the first post does not wait for them.
        self._tasks = [asyncio.create_task(self._topics.ensure())]
        self._tasks += [asyncio.create_task(relay.run()) for relay in self._relays.values()]

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(self._topics.close(), *(member.client.close() for member in self._members.values()))

    async def commit(self, changes: Sequence[Change], events: Sequence[Event]) -> None:
        await self._outbox.commit(changes, events)

    async def publish(self, events: Sequence[Event]) -> None:
        """Pages are bulky, and come from a consumer that can wait for Kafka, so they alone bypass the outbox."""
        if pages := [event for event in events if isinstance(event, PageDue)]:
            for relay in self._page_relays:
                await relay.send(pages)
        await self._outbox.publish([event for event in events if not isinstance(event, PageDue)])

    async def take(self, group: str, limit: int) -> Batch:
        return await self._members[group].take(limit)

    async def finish(self, group: str, batch: Batch) -> None:
        await self._members[group].finish(batch)

    async def backlog(self, groups: Sequence[str]) -> Backlog:
        """A batch that has gone into Kafka counts as one."""
        return await self._store.backlog([*groups, *map(marker_queue, groups)])

    async def bury(self, letter: DeadLetter) -> None:
        await self._topics.append(DEAD, [(None, json.encode(letter))])

    async def dead_letters(self) -> list[DeadLetter]:
        return await self._outbox.dead_letters() + await self._read_letters(replay=False)

    async def replay(self) -> int:
        return await self._outbox.replay() + len(await self._read_letters(replay=True))

    async def _read_letters(self, replay: bool) -> list[DeadLetter]:
        """A replay deletes them: Kafka would forget a committed offset after a week, and they would be back."""
        place, end = TopicPartition(self._topics.name(DEAD), 0), (await self._topics.held(DEAD))[0].stop
        letters: list[DeadLetter] = []
        client = Client(lambda: self._topics.consumer(DEAD))
        try:
            while True:
                async with client.using() as consumer:
                    if not consumer.assignment():
                        consumer.assign([place])
                    if await consumer.position(place) >= end:
                        return letters
                    records = (await consumer.getmany(timeout_ms=1_000)).get(place, [])
                    found = [json.decode(each.value, type=DeadLetter) for each in records if each.offset < end]
                    letters += found
                    if replay and found:
                        await self._store.commit([Job(d.group, d.event.born, encode_event(d.event)) for d in found])
                        await self._topics.delete(place, records[len(found) - 1].offset + 1)
        finally:
            await client.close()
