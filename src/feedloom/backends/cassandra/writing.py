"""Many commits as one turn: read what they touch, play them in memory, and write the difference."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count

from msgspec import Struct

from feedloom.backends.cassandra.lists import OUTBOX, Address, Lists, read_buckets
from feedloom.backends.cassandra.session import Session, Write
from feedloom.model.changes import Change, Job, Link, Outdated, Put, Unlink
from feedloom.model.edges import Relation, Side
from feedloom.model.records import Key, Kind

LISTED_KINDS = (Kind.META, Kind.NODE, Kind.DEAD_LETTER)
"""Few and often listed, so each of these kinds is one partition. Part of the stored format."""

_LONGEST_TTL = 365 * 86_400  # the server refuses dates past 2038; a record that lasts longer is only hidden

_PUT = "UPDATE records USING TIMESTAMP ? AND TTL ? SET value = ?, expires = ? WHERE part = ? AND key = ?"
_DELETE = "DELETE FROM records USING TIMESTAMP ? WHERE part = ? AND key = ?"
# A scan of the table fails at 100,000 deleted rows in a page, but deleted partitions do not count.
_DELETE_ALONE = "DELETE FROM records USING TIMESTAMP ? WHERE part = ?"
_LINK = "UPDATE links USING TIMESTAMP ? SET at = ?, buckets = ? WHERE edge = ?"
_UNLINK = "DELETE FROM links USING TIMESTAMP ? WHERE edge = ?"


class Finished(Struct, frozen=True):
    """A job's place in the outbox. As a change, it takes the job out."""

    list: str
    bucket: str
    part: bytes
    born: int
    number: int


def record_key(kind: Kind, key: Key) -> tuple[str, str]:
    return f"{kind:d}:{'' if kind in LISTED_KINDS else key}", str(key)


def edge_key(relation: Relation, source: int, target: int) -> str:
    return f"{relation:d}:{source}:{target}"


async def read_records(session: Session, keys: Iterable[tuple[str, str]], now: int) -> dict[tuple[str, str], bytes]:
    select = "SELECT part, key, value, expires FROM records WHERE part IN ?"
    rows = await session.fetch_each(select, [part for part, _ in keys])
    return {(part, key): value for part, key, value, expires in rows if not 0 < expires <= now}


@cache
def _sides(relation: Relation) -> list[Side]:
    return sorted((side for side in Side if side.relation == relation), key=lambda side: side.number)


def _places(edge: Link | Unlink) -> Iterator[tuple[Address, int]]:
    """Each list that shows the edge, and the far end as seen from there."""
    for side in _sides(edge.relation):
        node, other = side.ends(edge.source, edge.target)
        yield (node, str(side.number)), other


class Group:
    def __init__(self, commits: Sequence[Sequence[Change | Finished]], shard: int, now: int) -> None:
        self._commits, self._shard, self._now = commits, shard, now
        changes = [change for commit in commits for change in commit]
        edges = [change for change in changes if isinstance(change, Link | Unlink)]
        self._puts = [change for change in changes if isinstance(change, Put)]
        self._finished = [change for change in changes if isinstance(change, Finished)]
        self._edges = {edge_key(edge.relation, edge.source, edge.target) for edge in edges}
        self._sides = {address for edge in edges for address, _ in _places(edge)}
        self._queues = {self._queue(job) for job in changes if isinstance(job, Job | Finished)}
        self._rows: dict[object, Write] = {}  # all of a turn's writes bear one stamp, so a row gets only its last

    def keys(self) -> list[object]:
        """An edge needs no key of its own: its lists cover it."""
        return [*(record_key(put.kind, put.key) for put in self._puts), *self._sides, *self._queues]

    async def play(self, session: Session, stamp: int) -> list[Outdated | None]:
        conditions = [record_key(put.kind, put.key) for put in self._puts if put.expect is not ...]
        records, links, sides, queues, jobs = await asyncio.gather(
            read_records(session, conditions, self._now),
            session.fetch_each("SELECT edge, at, buckets FROM links WHERE edge IN ?", self._edges),
            read_buckets(session, [node for node, _ in self._sides], [name for _, name in self._sides]),
            read_buckets(session, [node for node, _ in self._queues], [name for _, name in self._queues]),
            session.fetch_each(
                "SELECT part, at, other, writetime(payload) FROM items WHERE part IN ?",
                [job.part for job in self._finished],
            ),
        )
        self._records: dict[tuple[str, str], bytes | None] = dict(records)
        self._links = {edge: (at, buckets) for edge, at, buckets in links}
        self._numbers = count(stamp % 2**40 << 22)  # rising, so that jobs born together keep their order
        self._graph, self._outbox = Lists(sides), Lists(queues)
        self._finish({(part, born, number) for part, born, number, there in jobs if there})
        return [self._play(commit) for commit in self._commits]

    def stages(self) -> tuple[Iterable[Write], Iterable[Write]]:
        """Jobs go last, so that a consumer finds what they tell of."""
        return [*self._rows.values(), *self._graph.writes()], self._outbox.writes()

    def _queue(self, job: Job | Finished) -> Address:
        return OUTBOX, job.list if isinstance(job, Finished) else f"{job.queue}/{self._shard}"

    def _finish(self, waiting: set[tuple[bytes, int, int]]) -> None:
        for job in self._finished:
            if (entry := (job.part, job.born, job.number)) in waiting:
                waiting.remove(entry)
                self._outbox.remove(self._queue(job), job.bucket, job.born, job.number)
        oldest = {part: born for part, born, _ in sorted(waiting, reverse=True)}
        for bucket in self._outbox.buckets.values():
            bucket.low = oldest.get(bucket.part, bucket.low if bucket.live else bucket.high)

    def _play(self, commit: Sequence[Change | Finished]) -> Outdated | None:
        for put in commit:
            if isinstance(put, Put) and put.expect not in (..., self._records.get(record_key(put.kind, put.key))):
                return Outdated(put)
        for change in commit:
            if isinstance(change, Put):
                self._put(change)
            elif isinstance(change, Job):
                self._outbox.add(self._queue(change), change.born, next(self._numbers), change.payload)
            elif not isinstance(change, Finished):
                self._tie(change)
        return None

    def _put(self, put: Put) -> None:
        key = part, _ = record_key(put.kind, put.key)
        self._records[key] = put.value
        ttl = max(0, put.expires - self._now) // 1_000 + 60
        row = ttl if put.expires and ttl < _LONGEST_TTL else 0, put.value, put.expires, *key
        delete: Write = (_DELETE, part, key) if put.kind in LISTED_KINDS else (_DELETE_ALONE, part, (part,))
        self._rows[key] = delete if put.value is None else (_PUT, part, row)

    def _tie(self, edge: Link | Unlink) -> None:
        key = edge_key(edge.relation, edge.source, edge.target)
        if isinstance(edge, Link) and key not in self._links:
            buckets = [self._graph.add(address, edge.at, other) for address, other in _places(edge)]
            self._links[key] = edge.at, buckets
            self._rows[key] = _LINK, key, (edge.at, buckets, key)
        elif isinstance(edge, Unlink) and key in self._links:
            at, buckets = self._links.pop(key)
            for (address, other), name in zip(_places(edge), buckets, strict=True):
                self._graph.remove(address, name, at, other)
            self._rows[key] = _UNLINK, key, (key,)
