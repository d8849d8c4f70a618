"""One account with very many followers on Cassandra: the memory that paging them takes, and the largest partition.

export $(scripts/services up cassandra); python bench/cassandra_followers.py [FOLLOWERS]
"""

import asyncio
import os
import sys
import time
import tracemalloc
from uuid import uuid4

from feedloom.backends.cassandra import open_cassandra
from feedloom.backends.cassandra.lists import read_buckets
from feedloom.backends.cassandra.session import connect, parse_url
from feedloom.model.changes import Link
from feedloom.model.edges import Relation, Side
from feedloom.model.ids import id_at
from feedloom.runtime.clock import Clock

STAR, BATCH = 1, 1_000


async def main(followers: int) -> None:
    keyspace, clock = f"bench_{uuid4().hex}", Clock()
    url = os.environ["FEEDLOOM_STORE_URL"].replace("/feedloom?", f"/{keyspace}?")
    async with open_cassandra(url, clock.now) as store, connect(parse_url(url)) as session:
        began = time.perf_counter()
        for first in range(0, followers, BATCH):
            at, fans = id_at(clock.now()), range(first + 2, min(first + BATCH, followers) + 2)
            await store.commit([Link(Relation.FOLLOW, fan, STAR, at + fan - first) for fan in fans])
        print(f"loaded {followers / (time.perf_counter() - began):,.0f} follows a second")

        began, seen, total = time.perf_counter(), 0, 0
        async for _, page in store.far_ends(Side.FOLLOWERS, [STAR]):
            seen, total = seen + len(page), total + sum(page)
        print(f"paged {seen:,} followers in {time.perf_counter() - began:.1f} s")
        assert (seen, total) == (followers, sum(range(2, followers + 2)))
        assert await store.counts([Side.FOLLOWERS], [STAR]) == [[followers]]

        tracemalloc.start()
        seen, tenths = 0, 0
        async for _, page in store.far_ends(Side.FOLLOWERS, [STAR]):
            seen += len(page)
            if seen * 10 // followers > tenths:
                tenths = seen * 10 // followers
                print(f"  peak memory after {seen:,}: {tracemalloc.get_traced_memory()[1] / 1e6:.2f} MB")
        tracemalloc.stop()

        buckets = await read_buckets(session, [STAR], [str(Side.FOLLOWERS.number)])
        count = "SELECT count(*) FROM items WHERE part = ?"
        rows = [(await session.fetch(count, bucket.part))[0][0] for bucket in buckets]
        print(f"{len(rows)} partitions; the largest has {max(rows):,} rows")
        sizes = "SELECT table_name, mebibytes FROM system_views.max_partition_size WHERE keyspace_name = ?"
        print("largest flushed partition, in MiB:", dict(await session.fetch(sizes, keyspace)))
        session.driver.execute(f"DROP KEYSPACE {keyspace}", timeout=60)


asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
