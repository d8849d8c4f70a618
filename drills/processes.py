"""Faults in Feedloom's own processes and the machine under them."""

import resource
import time

from drills.client import for_each
from drills.crowd import STEADY, Crowd
from drills.harness import CLUSTER, EMBEDDED, ON_KAFKA, all_served, drill, import_follows
from drills.rig import Site, until
from feedloom.model.ids import ms_of

FANS = 100_000


@drill(*CLUSTER, name="kill-server")
@drill(*ON_KAFKA, name="kill-relay")
@drill(*EMBEDDED, name="kill-embedded")
async def kill_server(site: Site, crowd: Crowd):
    """The first process serves, and on Kafka it relays what it commits."""
    killed = time.monotonic()
    await site.processes[0].kill()
    await site.processes[0].start()
    return await crowd.recovery(killed), "kill -9, then started again"


@drill("postgres valkey", *ON_KAFKA[1:], name="kill-worker", quick=True)
@drill(*ON_KAFKA, name="kill-worker-kafka")
async def kill_worker(site: Site, crowd: Crowd):
    await site.processes[1].kill()
    return await crowd.recovery(), "kill -9; the other worker takes over"


@drill(ON_KAFKA[0], "serve --no-consumers", "worker", celebrity_threshold=FANS)
async def kill_fan_out(site: Site, crowd: Crowd):
    client, valkey, fans = crowd.client, site.valkey(), [f"fan{n}" for n in range(FANS)]
    await import_follows(site, ((fan, "star") for fan in fans))
    await crowd.recovery()
    await for_each(fans, lambda fan: client.call("GET", "feed", fan), 64)
    timelines = list(valkey.scan_iter("feedloom:*}[0-9]*", 10_000))
    assert len(timelines) >= FANS, "not every follower has a timeline"
    empty = min(map(valkey.strlen, timelines[:100]))
    sample = [key for key in timelines[:200] if valkey.strlen(key) == empty]

    def reached() -> float:
        return sum(valkey.strlen(key) > empty for key in sample) / len(sample)

    async def under_way() -> bool:
        return reached() > 0.1

    post = (await client.call("POST", "posts", "star", {"text": "to everyone"}))["postId"]
    await until(under_way, "the fan-out to begin", pause=0)
    killed = time.monotonic()
    await site.processes[1].kill()
    share = reached()
    assert share < 1, "the fan-out was over before the kill"
    await site.launch("worker")
    seconds, before = await crowd.recovery(killed), (await client.status())["rebuilds"]

    async def check(fan: str) -> None:
        if (ids := [item["postId"] for item in (await client.call("GET", "feed", fan))["items"]]) != [post]:
            client.wrong.append(f"{fan}'s feed is {ids}")

    await for_each(fans, check, 64)
    assert (await client.status())["rebuilds"] - before < FANS / 20, "feeds were rebuilt, which would hide a loss"
    return seconds, f"killed {share:.0%} of the way through {FANS:,} followers; each has the post once"


@drill(*EMBEDDED, quick=True)
async def full_disk(site: Site, crowd: Crowd):
    """No file can be written, the log included."""
    pid = site.processes[0].running.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    reads = crowd.client.met["GET"]
    await crowd.run_for(4)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    assert crowd.client.met["refused"], "no write was refused"
    assert crowd.client.met["GET"] > reads, "no read was served"
    return await crowd.recovery(), "writes get 503, reads go on"


@drill(*CLUSTER, name="clock-back-cluster")
@drill(*EMBEDDED, quick=True)
async def clock_back(site: Site, crowd: Crowd):
    site.tamper(seconds_back=3_600)
    await crowd.run_for(2)
    seconds, _ = await kill_server(site, crowd)
    await crowd.run_for(1)
    times = [ms_of(int(post)) for post in crowd.posts]
    assert max(times) - min(times) < 600_000, "posts were dated in the past"
    return seconds, "an hour back, then a restart; no post is dated in the past"


@drill(*EMBEDDED)
async def ranking_down(site: Site, crowd: Crowd):
    site.tamper(ranking_hangs=True)
    await crowd.run_for(0.5)
    for user in STEADY:
        ids = [int(item["postId"]) for item in (await crowd.client.call("GET", "feed", user, order="top"))["items"]]
        assert ids and ids == sorted(ids, reverse=True), "the ranked feed did not fall back to time order"
    site.tamper()
    return await crowd.recovery(), f"it hangs, and `order=top` comes in time order; {all_served(crowd)}"


@drill(*ON_KAFKA, name="poison-kafka")
@drill(*EMBEDDED, quick=True)
async def poison(site: Site, crowd: Crowd):
    """Every post of one author fails to the end, and none is replayed."""
    author = STEADY[-1]
    site.tamper(poisoned_author=int((await crowd.client.call("GET", "users/me", author))["userId"]))
    await crowd.run_for(0.5)
    post = await crowd.post(author, "poison")
    seconds = await crowd.recovery()
    assert post in await site.command("dead-letters", "list"), "the event is not among the dead letters"
    return seconds, "it becomes a dead letter, and timelines are rebuilt"


@drill("postgres valkey", "serve --no-consumers", "worker")
async def deep_lag(site: Site, crowd: Crowd):
    client, valkey = crowd.client, site.valkey()

    async def timeline_of(user: str) -> str:
        number = (await client.call("GET", "users/me", user))["userId"]
        return next(valkey.scan_iter(f"feedloom:*}}{number}", 10_000))

    await client.call("POST", "users", body={"handle": "away"})
    await client.call("POST", f"users/@{STEADY[0]}/follow", "away")
    crowd.follows.add(("away", STEADY[0]))
    await client.call("GET", "feed", "away")
    away, active = await timeline_of("away"), await timeline_of(STEADY[1])
    valkey.expire(away, 5 * 86_400)  # what is left of 30 days after 25 without a read

    async def shed() -> bool:
        return not valkey.exists(away)

    await site.processes[1].kill()
    post = await crowd.post(STEADY[0], "written during the lag")
    await until(shed, "the absent reader to be shed")
    status = await client.status()
    assert valkey.exists(active) and status["timelinesShed"] <= 1, "an active reader was shed"
    back = time.monotonic()
    await site.processes[1].start()
    seconds = await crowd.recovery(back)
    assert await client.shows("away", post), "the shed reader's feed lacks a post"
    return seconds, f"at {status['lagSeconds']:.0f} s of lag a reader away for 25 days is shed, and no active one"
