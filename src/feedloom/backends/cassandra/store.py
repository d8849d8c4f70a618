import asyncio
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import cast

from feedloom.backends.cassandra.lists import COLUMNS, OUTBOX, Bucket, read_buckets, saving
from feedloom.backends.cassandra.session import PARTITIONS_A_READ, Session
from feedloom.backends.cassandra.turns import Turns
from feedloom.backends.cassandra.writing import LISTED_KINDS, Finished, Group, edge_key, read_records, record_key
from feedloom.batching import Batcher
from feedloom.model.changes import Change, Job, Link, Put
from feedloom.model.edges import Edge, Relation, Side
from feedloom.model.errors import TooLarge, Unavailable
from feedloom.model.ids import MAX_ID
from feedloom.model.records import Key, Kind
from feedloom.ports.store import COMMIT_MS, FAR_ENDS_A_PART, Backlog, Claimed

QUEUE_SHARDS = 64  # each process adds to one, so that writers seldom wait for one another
CLAIM_SECONDS = 10
BUCKETS_AT_ONCE = 8

_Commit = tuple[float, Sequence[Change | Finished]]


def _deadline() -> float:
    return time.monotonic() + COMMIT_MS / 2_000


class CassandraStore:
    def __init__(self, session: Session, now: Callable[[], int]) -> None:
        self._session, self._now = session, now
        self._turns = Turns(session)
        self._shard = random.SystemRandom().randrange(QUEUE_SHARDS)
        self._writes = Batcher[_Commit, None](self._write, most=250)

    async def close(self) -> None:
        await self._writes.idle()

    async def commit(self, changes: Sequence[Change]) -> None:
        await self._writes((_deadline(), changes))

    async def finish(self, jobs: Sequence[Claimed]) -> None:
        if jobs:
            await self._writes((_deadline(), [cast(Finished, job.receipt) for job in jobs]))

    async def _write(self, commits: list[_Commit]) -> Sequence[Exception | None]:
        late = sum(deadline < time.monotonic() for deadline, _ in commits[:-1])  # they stand in order
        group = Group([changes for _, changes in commits[late:]], self._shard, self._now())
        try:
            async with self._turns.take(group.keys(), deadline=commits[late][0]) as turn:
                outcomes = await group.play(self._session, turn.stamp)
                await self._turns.commit(turn, *group.stages())
        except TooLarge as error:  # the limit is on each commit, not on those that happen to share a turn
            if (half := len(commits) // 2) == 0:
                return [error]
            return [*await self._write(commits[:half]), *await self._write(commits[half:])]
        return [Unavailable("the store is too busy")] * late + [*outcomes]

    async def records(self, kind: Kind, keys: Sequence[Key]) -> list[bytes | None]:
        names = [record_key(kind, key) for key in keys]
        return list(map((await read_records(self._session, names, self._now())).get, names))

    async def edges(
        self, side: Side, nodes: Sequence[int], limit: int, before: int = MAX_ID, after: int = 0, rising: bool = False
    ) -> list[Edge]:
        """Reads the likeliest buckets first. Once the page is full its last edge narrows the range for the rest."""
        # With IN and ORDER BY the server applies LIMIT only after it has read every row in the range.
        select = f"""SELECT at, other FROM items WHERE part IN ? AND at > ? AND at < ?
                     ORDER BY at {"ASC" if rising else "DESC"} PER PARTITION LIMIT ? LIMIT ?"""
        buckets = await read_buckets(self._session, nodes, [str(side.number)])
        buckets.sort(key=lambda b: (max(b.low, after), b.high) if rising else (-min(b.high, before), -b.low))
        found: list[Edge] = []
        width = min(len(nodes), PARTITIONS_A_READ // 5)
        while limit and (buckets := [bucket for bucket in buckets if bucket.low < before and bucket.high > after]):
            parts, buckets = [bucket.part for bucket in buckets[:width]], buckets[width:]
            rows = await self._session.fetch(select, parts, after, before, limit, limit)
            found = sorted(found + rows, reverse=not rising)[:limit]
            if len(found) == limit:
                after, before = (after, found[-1][0]) if rising else (found[-1][0], before)
        return found

    async def far_ends(self, side: Side, nodes: Sequence[int]) -> AsyncIterator[tuple[int, list[int]]]:
        """Bucket by bucket, in the driver's own pages."""
        select, size = "SELECT other FROM items WHERE part = ?", FAR_ENDS_A_PART

        async def read(bucket: Bucket) -> list[list[int]]:
            return [[other for (other,) in rows] async for rows in self._session.pages(select, bucket.part, size=size)]

        buckets = await read_buckets(self._session, nodes, [str(side.number)])
        for start in range(0, len(buckets), BUCKETS_AT_ONCE):
            some = buckets[start : start + BUCKETS_AT_ONCE]
            for bucket, parts in zip(some, await asyncio.gather(*map(read, some)), strict=True):
                for part in parts:
                    yield bucket.node, part

    async def linked(self, relation: Relation, source: int, targets: Sequence[int]) -> set[int]:
        keys = {edge_key(relation, source, target): target for target in targets}
        return {keys[key] for (key,) in await self._session.fetch_each("SELECT edge FROM links WHERE edge IN ?", keys)}

    async def counts(self, sides: Sequence[Side], nodes: Sequence[int]) -> list[list[int]]:
        lists, totals = [str(side.number) for side in sides], Counter[tuple[int, str]]()
        for bucket in await read_buckets(self._session, nodes, lists):
            totals[bucket.node, bucket.list] += bucket.live
        return [[totals[node, name] for node in nodes] for name in lists]

    async def recount(self) -> None:
        async def size(bucket: Bucket) -> int:
            return int((await self._session.fetch("SELECT count(*) FROM items WHERE part = ?", bucket.part))[0][0])

        async def check(seen: Bucket) -> None:
            if seen.live != await size(seen):
                async with self._turns.take([(seen.node, seen.list)], _deadline()) as turn:
                    for bucket in await read_buckets(self._session, [seen.node], [seen.list]):
                        if bucket.part == seen.part:
                            bucket.live = await size(bucket)
                            await self._turns.commit(turn, saving(bucket))

        async for rows in self._session.pages(f"SELECT {COLUMNS} FROM buckets", size=50):
            await asyncio.gather(*(check(Bucket(*row)) for row in rows if row[0] != OUTBOX))

    def filling(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def scan_records(self, *kinds: Kind) -> AsyncIterator[list[Put]]:
        select, now = "SELECT part, key, value, expires FROM records", self._now()
        wanted = {f"{kind:d}": kind for kind in kinds}
        listed = f"{select} WHERE part IN ?", [record_key(kind, "")[0] for kind in kinds]
        async for rows in self._session.pages(*listed if set(kinds) <= set(LISTED_KINDS) else (select,)):
            if puts := [
                Put(wanted[kind], key, value, expires=expires)
                for part, key, value, expires in rows
                if (kind := part.partition(":")[0]) in wanted and not 0 < expires <= now
            ]:
                yield puts

    async def scan_edges(self, *relations: Relation) -> AsyncIterator[list[Link]]:
        wanted = {f"{relation:d}": relation for relation in relations}
        async for rows in self._session.pages("SELECT edge, at FROM links"):
            edges = [(*edge.split(":"), at) for edge, at in rows]
            if links := [Link(wanted[its], int(one), int(other), at) for its, one, other, at in edges if its in wanted]:
                yield links

    async def claim(self, queue: str, limit: int) -> list[Claimed]:
        if not (buckets := await self._queued([queue])):
            return []
        claim = f"UPDATE items USING TTL {CLAIM_SECONDS} SET claimed = true WHERE part = ? AND at = ? AND other = ?"
        async with self._turns.take([queue], _deadline()):
            found = await self._unclaimed(sorted(buckets, key=lambda bucket: bucket.low), limit)
            await self._session.write((claim, job.part, (job.part, job.born, job.number)) for job, _ in found)
        return [Claimed(job, Job(queue, job.born, payload)) for job, payload in found]

    async def _unclaimed(self, buckets: list[Bucket], limit: int) -> list[tuple[Finished, bytes]]:
        select, found = "SELECT at, other, payload, claimed FROM items WHERE part = ? ORDER BY at", []
        for bucket in buckets:
            async for rows in self._session.pages(select, bucket.part, size=max(limit, 50)):
                for born, number, payload, claimed in rows:
                    if not claimed:
                        found.append((Finished(bucket.list, bucket.name, bucket.part, born, number), payload))
                if len(found) >= limit:
                    return found[:limit]
        return found

    async def backlog(self, queues: Sequence[str]) -> Backlog:
        await self._turns.settle()  # a dead writer's jobs count too
        buckets = await self._queued(queues)
        return Backlog(sum(bucket.live for bucket in buckets), min((bucket.low for bucket in buckets), default=None))

    async def _queued(self, queues: Sequence[str]) -> list[Bucket]:
        """One read of one partition, so that a job that moves between queues is seen in one or the other."""
        rows = await self._session.fetch(f"SELECT {COLUMNS} FROM buckets WHERE node = {OUTBOX}")
        return [bucket for row in rows if (bucket := Bucket(*row)).list.rpartition("/")[0] in queues]

    async def sweep(self) -> None:
        await self._turns.settle()
