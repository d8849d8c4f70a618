"""Faults in the cache, the event log, the store and the search index."""

import json
import random
import shutil
import time

from drills.client import for_each
from drills.crowd import STEADY, Crowd
from drills.harness import CLUSTER, ON_KAFKA, all_served, drill, import_follows
from drills.rig import Site, until


@drill(*CLUSTER)
async def valkey_flushed(site: Site, crowd: Crowd):
    for _ in range(10):
        await crowd.run_for(0.4)
        site.valkey().flushall()
    return await crowd.recovery(), f"10 times; {all_served(crowd)}"


@drill(*CLUSTER)
async def valkey_evicting(site: Site, crowd: Crowd):
    valkey = site.valkey()
    valkey.config_set("maxmemory-policy", "allkeys-random", "maxmemory", valkey.info()["used_memory"])
    await crowd.run_for(6)
    evicted = valkey.info()["evicted_keys"]
    assert evicted, "nothing was evicted"
    valkey.config_set("maxmemory", 0)
    return await crowd.recovery(), f"{evicted:,} keys evicted; {all_served(crowd)}"


@drill(*CLUSTER)
async def valkey_full(site: Site, crowd: Crowd):
    valkey = site.valkey()
    valkey.config_set("maxmemory-policy", "noeviction", "maxmemory", valkey.info()["used_memory"])
    await crowd.run_for(6)
    assert "errorstat_OOM" in valkey.info("errorstats"), "it never ran out of memory"
    valkey.config_set("maxmemory", 0)
    return await crowd.recovery(), f"set to evict nothing; {all_served(crowd)}"


@drill(*CLUSTER, quick=True)
async def valkey_down(site: Site, crowd: Crowd):
    """It comes back from a snapshot, with timelines that have missed deliveries."""
    site.valkey().save()
    await crowd.run_for(1)
    async with site.without("valkey"):
        await crowd.run_for(3)
    return await crowd.recovery(), f"back from an old snapshot; {all_served(crowd)}"


@drill(*CLUSTER)
async def valkey_frozen(site: Site, crowd: Crowd):
    async with site.frozen("valkey"):
        await crowd.run_for(8)
    return await crowd.recovery(), all_served(crowd)


@drill("postgres valkey-cluster", "serve", "serve")
async def valkey_failover(site: Site, crowd: Crowd):
    """The primary that dies is the one that the URL names."""
    primary = site.valkey()
    port = primary.info("server")["tcp_port"]
    replica = site.valkey(primary.info("replication")["slave0"]["port"])
    replica.config_set("primaryauth", "not-the-password")
    primary.client_kill_filter(_type="replica")
    await crowd.run_for(2)
    missed = primary.info("replication")["master_repl_offset"] - replica.info("replication")["master_repl_offset"]
    assert missed > 0, "the replica missed nothing"

    async def promoted() -> bool:
        return replica.info("replication")["role"] == "master"

    killed = time.monotonic()
    await site.services("kill", f"valkey-cluster:{port}")
    await until(promoted, "the replica to take over")
    return await crowd.recovery(killed), f"the new primary had missed {missed // 1_000:,} kB; {all_served(crowd)}"


@drill("postgres valkey", "serve", timeline_size=10_000, celebrity_threshold=1_000)
async def rebuild_storm(site: Site, crowd: Crowd):
    """Timelines are long, so that rebuilds are slow enough to reach their bound."""
    client, chance = crowd.client, random.Random(2)
    authors, readers = [f"author{n}" for n in range(400)], [f"reader{n}" for n in range(1_500)]
    follows = {reader: chance.sample(authors, 150) for reader in readers}
    await import_follows(site, ((reader, author) for reader in readers for author in follows[reader]))
    history = [json.dumps({"author": author, "text": f"post {n}"}) for n in range(70) for author in authors]
    (site.folder / "history.jsonl").write_text("\n".join(history))
    await site.command("import", "posts", site.folder / "history.jsonl")
    posts = {}

    async def post(author: str) -> None:
        posts[int((await client.call("POST", "posts", author, {"text": "news"}))["postId"])] = author

    await for_each(authors * 2, post)
    await crowd.recovery()
    newest = sorted(posts, reverse=True)[:300]
    whole = set()

    async def read(reader: str) -> None:
        page = await client.call("GET", "feed", reader)
        if not page.get("partial"):
            whole.add(reader)
            due = [each for each in newest if posts[each] in follows[reader]][:20]
            if [int(item["postId"]) for item in page["items"]] != due:
                client.wrong.append(f"{reader} got an incomplete page that is not marked as partial")

    await for_each(readers, read)
    whole.clear()
    client.slowest, lost = 0, time.monotonic()
    site.valkey().flushall()

    async def all_whole() -> bool:
        await for_each(readers, read, len(readers))
        return len(whole) == len(readers)

    await until(all_whole, "every feed to be whole")
    assert client.met["partial"], "the bound on rebuilds was never reached"
    seen = f"1,500 readers at once; partial pages: {client.met['partial']:,}; {all_served(crowd)}"
    return time.monotonic() - lost, seen


@drill(*ON_KAFKA, quick=True)
async def kafka_down(site: Site, crowd: Crowd):
    async with site.without("kafka"):
        await site.launch("serve")
        await crowd.run_for(3)
    return await crowd.recovery(), f"a server starts meanwhile; {all_served(crowd)}"


@drill(*ON_KAFKA)
async def kafka_frozen(site: Site, crowd: Crowd):
    async with site.frozen("kafka"):
        await crowd.run_for(15)
    return await crowd.recovery(), all_served(crowd)


@drill(*ON_KAFKA)
async def kafka_wiped(site: Site, crowd: Crowd):
    """Kafka comes back empty, having lost events that no worker had read."""
    for worker in site.processes[1:]:
        await worker.kill()
    await crowd.run_for(2)
    async with site.without("kafka"):
        for folder in site.folder.glob("services/kafka/data/*-[0-9]*"):
            if not folder.name.startswith("__cluster_metadata"):
                shutil.rmtree(folder)
    back = time.monotonic()
    await site.processes[1].start()
    return await crowd.recovery(back), f"unread events are gone; {all_served(crowd)}"


def _refused(crowd: Crowd) -> str:
    assert crowd.client.met["refused"], "no request was refused"
    return f"503 with Retry-After; the slowest answer took {crowd.client.slowest:.1f} s"


@drill(*CLUSTER, quick=True)
async def store_down(site: Site, crowd: Crowd):
    async with site.without("postgres"):
        await crowd.run_for(3)
    return await crowd.recovery(), _refused(crowd)


@drill(*CLUSTER)
async def store_frozen(site: Site, crowd: Crowd):
    """For longer than a lease of a node number lasts."""
    async with site.frozen("postgres"):
        await crowd.run_for(35)
    return await crowd.recovery(), _refused(crowd)


@drill("postgres valkey opensearch", "serve")
async def search_down(site: Site, crowd: Crowd):
    client = crowd.client
    async with site.without("opensearch"):
        await crowd.run_for(1)
        author, reader = next((one, other) for other, one in sorted(crowd.follows) if {one, other} < {*STEADY})
        post = await crowd.post(author, "written during the outage")
        await until(lambda: client.shows(reader, post), "a delivery while search is down")
        seen = all_served(crowd)
    seconds = await crowd.recovery()

    async def found() -> bool:
        page = await client.call("GET", "search/posts", reader, q="outage", order="latest")
        return [item["postId"] for item in page["items"]] == [post]

    await until(found, "search to catch up")
    return seconds, f"fan-out goes on, and search catches up; {seen}"
