"""Ordered lists of any length, in partitions of bounded size: one for each side of a node, and for each queue.

A list is a set of buckets, each a partition of `items`. Their directory, `buckets`, also holds the list's count.
A bucket is full once it has been written to often enough, whatever was deleted since, which bounds its tombstones too.
An emptied bucket is dropped whole, and its name then gets a new partition.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count

from msgspec import Struct

from feedloom.backends.cassandra.session import Session, Write

EDGES_A_BUCKET = 50_000  # under the 100,000 tombstones at which the server gives up on a read
JOBS_A_BUCKET = 1_000
OUTBOX = -1  # the node that the queues belong to

Address = tuple[int, str]
"""A list: its node, and a side's number or `queue/shard`."""

COLUMNS = "node, list, name, part, live, used, low, high"
_SAVE = """UPDATE buckets USING TIMESTAMP ? SET part = ?, live = ?, used = ?, low = ?, high = ?
           WHERE node = ? AND list = ? AND name = ?"""
_UNLIST = "DELETE FROM buckets USING TIMESTAMP ? WHERE node = ? AND list = ? AND name = ?"
_ADD = "UPDATE items USING TIMESTAMP ? SET payload = ? WHERE part = ? AND at = ? AND other = ?"
_REMOVE = "DELETE FROM items USING TIMESTAMP ? WHERE part = ? AND at = ? AND other = ?"
_DROP = "DELETE FROM items USING TIMESTAMP ? WHERE part = ?"


class Bucket(Struct, gc=False):
    node: int
    list: str
    name: str
    part: bytes
    live: int
    used: int
    low: int  # no entry's `at` lies outside these two
    high: int


async def read_buckets(session: Session, nodes: Iterable[int], lists: Iterable[str]) -> list[Bucket]:
    select = f"SELECT {COLUMNS} FROM buckets WHERE node IN ? AND list IN ?"
    return [Bucket(*row) for row in await session.fetch_each(select, nodes, list(set(lists)))]


def _names(node: int, at: int) -> Iterator[str]:
    """Where an entry may go, best first.

    An edge goes to the shortest prefix of its `at` that has room. In whatever order edges come, none ever moves, and
    few buckets cover any one moment. Queues reuse their lowest numbers, so their directory gathers no tombstones.
    """
    if node != OUTBOX:
        yield from (f"{at:016x}"[:length] for length in range(16))
    yield from (f"#{number}" for number in count())


class Lists:
    """Some lists, as a turn changes them."""

    def __init__(self, buckets: Iterable[Bucket]) -> None:
        self.buckets = {(bucket.node, bucket.list, bucket.name): bucket for bucket in buckets}
        self._changed = defaultdict[tuple[int, str, str], dict[tuple[int, int], bytes | None]](dict)

    def add(self, address: Address, at: int, other: int, payload: bytes = b"") -> str:
        """Returns the name of the entry's bucket."""
        room = JOBS_A_BUCKET if address[0] == OUTBOX else EDGES_A_BUCKET
        for name in _names(address[0], at):
            if (key := (*address, name)) not in self.buckets:
                self.buckets[key] = Bucket(*key, os.urandom(16), 0, 0, at, at)
            if (bucket := self.buckets[key]).used < room:
                break
        bucket.live, bucket.used = bucket.live + 1, bucket.used + 1
        bucket.low, bucket.high = min(bucket.low, at), max(bucket.high, at)
        self._changed[key][at, other] = payload
        return name

    def remove(self, address: Address, name: str, at: int, other: int) -> None:
        """The entry must be there."""
        self.buckets[*address, name].live -= 1
        self._changed[*address, name][at, other] = None

    def writes(self) -> Iterator[Write]:
        for key, entries in self._changed.items():
            bucket = self.buckets[key]
            yield from saving(bucket)
            for entry, payload in entries.items() if bucket.live else ():
                row = bucket.part, *entry
                yield (_REMOVE, bucket.part, row) if payload is None else (_ADD, bucket.part, (payload, *row))


def saving(bucket: Bucket) -> list[Write]:
    key = bucket.node, bucket.list, bucket.name
    if bucket.live:
        return [(_SAVE, bucket.node, (bucket.part, bucket.live, bucket.used, bucket.low, bucket.high, *key))]
    return [(_UNLIST, bucket.node, key), (_DROP, bucket.part, (bucket.part,))]
