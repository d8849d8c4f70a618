"""An installation's topics: making them, writing to them, and asking how far they have been read."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
    for_code,
)

from feedloom.backends.kafka.client import Client
from feedloom.backends.kafka.url import Address

DEAD = "dead-letters"
MOST_BYTES = 8 << 20
BATCH_BYTES = 256 << 10
REQUEST_MS = 8_000  # longer than a session, which joining a group may have to wait out
RETENTION_MS = 7 * 86_400_000

Offsets = dict[int, int]
"""For some partitions of a topic, the offset after the last record meant."""


class _Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    stop = AIOKafkaAdminClient.close


class Topics:
    """Each topic is read by one consumer group, of the same name."""

    def __init__(self, address: Address, installation: str, partitions: Mapping[str, int]) -> None:
        self._prefix, self._replication = f"{address.prefix}.{installation}", address.options.replication
        self._partitions = {**partitions, DEAD: 1}
        self._connection = connection = address.connection | {"request_timeout_ms": REQUEST_MS}
        sizes = {"max_batch_size": BATCH_BYTES, "max_request_size": MOST_BYTES}
        self._admin = Client(lambda: _Admin(**connection))
        self._producer = Client(lambda: AIOKafkaProducer(acks="all", **sizes, **connection), self.ensure)
        self._surveyor = Client(lambda: AIOKafkaConsumer(**connection))

    def name(self, topic: str) -> str:
        return f"{self._prefix}.{topic}"

    def consumer(self, topic: str, **options: object) -> Any:
        return AIOKafkaConsumer(
            group_id=self.name(topic),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            max_partition_fetch_bytes=BATCH_BYTES,
            **self._connection | options,
        )

    async def ensure(self, _: object = None) -> None:
        """Make the missing topics. Comes before one is named to a broker, which might make it with its own defaults."""
        async with self._admin.using() as admin:
            existing = set(await admin.list_topics())
            if missing := [topic for topic in self._partitions if self.name(topic) not in existing]:
                copies = self._replication or min(3, len((await admin.describe_cluster())["brokers"]))
                for name, code, reason in (await admin.create_topics(self._plan(missing, copies))).topic_errors:
                    if code not in (0, TopicAlreadyExistsError.errno):
                        raise for_code(code)(f"cannot create {name}: {reason}")

    async def append(self, topic: str, records: Iterable[tuple[bytes | None, bytes]]) -> Offsets:
        """Write keys and values, and wait until every replica in step has them."""
        async with self._producer.using() as producer:
            sent = [await producer.send(self.name(topic), value, key) for key, value in records]
            return {each.partition: each.offset + 1 for each in await asyncio.gather(*sent)}

    async def committed(self, topic: str) -> Offsets:
        """Empty while the group is between coordinators, which is no reason to drop a client that others are using."""
        found = {}
        async with self._admin.using() as admin:
            with suppress(CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
                found = await admin.list_consumer_group_offsets(self.name(topic))
        return {place.partition: each.offset for place, each in found.items()}

    async def held(self, topic: str) -> dict[int, range]:
        """The offsets that each partition still has."""
        await self.ensure()
        async with self._admin.using() as admin:
            (found,) = await admin.describe_topics([self.name(topic)])
            if found["error_code"]:
                raise for_code(found["error_code"])(self.name(topic))
        places = [TopicPartition(self.name(topic), each["partition"]) for each in found["partitions"]]
        async with self._surveyor.using() as surveyor:
            first, end = await surveyor.beginning_offsets(places), await surveyor.end_offsets(places)
        return {place.partition: range(first[place], end[place]) for place in places}

    async def delete(self, place: TopicPartition, before: int) -> None:
        async with self._admin.using() as admin:
            await admin.delete_records({place: RecordsToDelete(before)})

    async def close(self) -> None:
        await asyncio.gather(self._producer.close(), self._surveyor.close(), self._admin.close())

    def _plan(self, topics: Sequence[str], copies: int) -> list[Any]:
        common = {"min.insync.replicas": str(max(1, copies - 1)), "max.message.bytes": str(MOST_BYTES)}
        return [
            NewTopic(
                self.name(topic),
                self._partitions[topic],
                copies,
                topic_configs=common | {"retention.ms": str(-1 if topic == DEAD else RETENTION_MS)},
            )
            for topic in topics
        ]
