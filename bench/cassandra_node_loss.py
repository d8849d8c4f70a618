"""Three Cassandra nodes with three copies, one killed under load: is any acknowledged write lost?

    python bench/cassandra_node_loss.py [SECONDS A PHASE]

Before the check the killed node comes back and another is killed, so that every read depends on the one that was away.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

from feedloom.backends.cassandra import open_cassandra
from feedloom.backends.cassandra.turns import PATIENCE_SECONDS
from feedloom.model.changes import Job, Link, Put
from feedloom.model.edges import Relation, Side
from feedloom.model.errors import Unavailable
from feedloom.model.records import Kind
from feedloom.runtime.clock import Clock
from feedloom.runtime.loading import all_edges

STAR, WRITERS = 1, 32


def services(*arguments: str) -> str:
    script = Path(__file__).parents[1] / "scripts/services"
    return subprocess.run([script, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


async def main(url: str, seconds: float) -> None:
    clock, numbers, acknowledged = Clock(), count(2), set()
    phase, outcomes, slowest = "three nodes", Counter(), Counter()

    async def write(store):
        while phase:
            fan, began = next(numbers), time.perf_counter()
            changes = [
                Put.claim(Kind.USER, fan, fan),
                Link(Relation.FOLLOW, fan, STAR, fan),
                Job("q", fan, b"%d" % fan),
            ]
            label = phase
            try:
                await store.commit(changes)
                acknowledged.add(fan)
                outcomes[label, "acknowledged"] += 1
            except Unavailable:
                outcomes[label, "refused"] += 1
                await asyncio.sleep(0.05)
            slowest[label] = max(slowest[label], time.perf_counter() - began)

    async with open_cassandra(url, clock.now) as one, open_cassandra(url, clock.now) as other:
        writers = asyncio.gather(*(write(store) for store in (one, other) for _ in range(WRITERS // 2)))
        await asyncio.sleep(seconds)
        phase = "one killed"
        await asyncio.to_thread(services, "kill", "cassandra-cluster:127.0.0.2")
        await asyncio.sleep(seconds)
        phase = ""
        await writers
    for label, longest in slowest.items():
        done, refused = outcomes[label, "acknowledged"], outcomes[label, "refused"]
        print(f"{label}: {done:,} commits acknowledged, {refused} refused, slowest {longest:.2f} s")

    services("start", "cassandra-cluster:127.0.0.2")
    await asyncio.sleep(PATIENCE_SECONDS + 5)
    services("kill", "cassandra-cluster:127.0.0.3")
    async with open_cassandra(url, clock.now) as store:
        await store.sweep()
        tried = range(2, next(numbers))
        records = {fan for fan, value in zip(tried, await store.records(Kind.USER, tried), strict=True) if value}
        followers = {fan for _, fan in await all_edges(store, Side.FOLLOWERS, STAR)}
        following = {fan for fan, _ in await store.edges(Side.FOLLOWING, tried, len(tried))}
        jobs = set()
        while claimed := await store.claim("q", 1_000):
            jobs |= {int(each.job.payload) for each in claimed}
            await store.finish(claimed)
        ((counted,),) = await store.counts([Side.FOLLOWERS], [STAR])
    whole = records & followers & following & jobs
    lost, partial = acknowledged - whole, (records | followers | following | jobs) - whole
    print(f"lost {len(lost)}, half applied {len(partial)}, count off by {counted - len(followers)}")
    sys.exit(bool(lost or partial or counted != len(followers)))


with tempfile.TemporaryDirectory() as folder:
    os.environ["FEEDLOOM_SERVICES_DIR"] = folder
    try:
        store_url = services("up", "cassandra-cluster").strip().partition("=")[2]
        asyncio.run(main(store_url, float(sys.argv[1]) if sys.argv[1:] else 10))
    finally:
        services("down")
