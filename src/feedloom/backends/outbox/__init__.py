"""The event log as the store's outbox alone: one queue for each group."""

import asyncio
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import cast
from uuid import uuid4

from msgspec import json

from feedloom.model.changes import Change, Job, Put
from feedloom.model.events import Event, decode_event, encode_event
from feedloom.model.records import Kind
from feedloom.ports.events import Batch, DeadLetter, Subscriptions
from feedloom.ports.store import Backlog, Claimed, Store

POLL_SECONDS = 0.1  # how soon another process's events are noticed
BATCH_BYTES = 2 << 20  # one event of an import stands for thousands of rows, so a count alone bounds nothing


class OutboxLog:
    def __init__(self, store: Store, subscriptions: Subscriptions) -> None:
        self._store, self._subscriptions = store, subscriptions
        self._news = {group: asyncio.Event() for group in subscriptions}
        self._surplus: dict[str, list[Claimed]] = {}  # claimed, but too much for the last batch

    async def commit(self, changes: Sequence[Change], events: Sequence[Event]) -> None:
        jobs = [
            Job(group, event.born, payload)
            for event, payload in zip(events, map(encode_event, events), strict=True)
            for group, types in self._subscriptions.items()
            if type(event) in types
        ]
        if changes or jobs:
            await self._store.commit([*changes, *jobs])
        for job in jobs:
            self._news[job.queue].set()

    async def publish(self, events: Sequence[Event]) -> None:
        await self.commit([], events)

    async def take(self, group: str, limit: int) -> Batch:
        self._news[group].clear()
        claimed = self._surplus.pop(group, None) or await self._store.claim(group, limit)
        fitting = max(1, bisect_right(list(accumulate(len(each.job.payload) for each in claimed[:limit])), BATCH_BYTES))
        claimed, self._surplus[group] = claimed[:fitting], claimed[fitting:]
        if not claimed:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._news[group].wait()
        return Batch([decode_event(each.job.payload) for each in claimed], claimed)

    async def finish(self, group: str, batch: Batch) -> None:
        await self._store.finish(cast(list[Claimed], batch.receipt))

    async def backlog(self, groups: Sequence[str]) -> Backlog:
        return await self._store.backlog(groups)

    async def bury(self, letter: DeadLetter) -> None:
        await self._store.commit([Put.of(Kind.DEAD_LETTER, uuid4().hex, letter)])

    async def dead_letters(self) -> list[DeadLetter]:
        return [letter for _, letter in await self._buried()]

    async def replay(self) -> int:
        buried = await self._buried()
        for put, letter in buried:
            job = Job(letter.group, letter.event.born, encode_event(letter.event))
            await self._store.commit([Put(put.kind, put.key, None), job])
        return len(buried)

    async def _buried(self) -> list[tuple[Put, DeadLetter]]:
        puts = [put async for batch in self._store.scan_records(Kind.DEAD_LETTER) for put in batch]
        return [(put, json.decode(put.value, type=DeadLetter)) for put in puts if put.value]
