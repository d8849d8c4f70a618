"""Fan-out, from the first POST to the last delivery, into timelines that are full."""

import asyncio
import importlib
import json
import os
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from redis import Redis

from bench.feeds import Row
from bench.rig import SERVER_CORE, Feedloom, on_core, services, timed_ms
from feedloom.app import open_context
from feedloom.model.records import Kind
from feedloom.model.views import Timeline
from feedloom.settings import Settings

AUDIENCE = 5_000  # as in textbook.py
AUTHORS = 12  # with no follower in common
POSTS_EACH = 80  # as many as a timeline on Valkey takes between two trims
CROWD = 99_000


def fan_out(work: Path, options: Namespace, name: str, servers: tuple[str, ...], target: str) -> Iterator[Row]:
    with services(work / name, *servers) as urls, services(work / "theirs", "valkey") as others:
        site = Feedloom(work / f"fanout-{'-'.join(servers)}", urls, memory_mb=3_000)
        crowd = CROWD if "valkey" in servers else AUTHORS * AUDIENCE
        _populate(site, work, crowd)
        with site.serve():
            site.settle()
            if "valkey" in servers or "valkey-cluster" in servers:
                asyncio.run(_fill_timelines(Settings.from_environment(site.env)))
            else:
                site.each(("GET", "feed?limit=1", f"fan{n}") for n in range(crowd))
            textbook = partial(_textbook, others["FEEDLOOM_CACHE_URL"])
            rounds = [
                (_rate(site, in_step=False), _rate(site, in_step=True), textbook()) for _ in range(options.rounds)
            ]
            *ours, theirs = (median(each) for each in zip(*rounds, strict=True))
            for how, rate in zip(("posted at full speed", "a post at a time"), ours, strict=True):
                measured = f"{rate:,.0f}/s: {rate / theirs:.1f}× textbook.py ({theirs:,.0f}/s)"
                yield f"fan-out, {name}, {how}", measured, target
            if "valkey" in servers:
                yield "a full timeline in Valkey", f"{_timeline_bytes(urls['FEEDLOOM_CACHE_URL']):,} bytes", "8,320"
                large, small = (median(each) for each in zip(*(_large_and_small(site) for _ in range(5)), strict=True))
                yield (
                    f"a post to {CROWD:,} active followers",
                    f"{large:.0f} ms; a small author's, {small:.0f} ms",
                    "under 1 s",
                )


def _populate(site: Feedloom, work: Path, crowd: int) -> None:
    follows = [f"fan{n},author{n // AUDIENCE}" for n in range(AUTHORS * AUDIENCE)]
    follows += [f"fan{n},large" for n in range(crowd)] + ["friend,small"]
    (work / "fans.csv").write_text("\n".join(follows))
    history = [{"author": f"author{author}", "text": f"post {n}"} for author in range(AUTHORS) for n in range(801)]
    (work / "history.jsonl").write_text("\n".join(map(json.dumps, history)))
    site.run("import", "follows", work / "fans.csv")
    site.run("import", "posts", work / "history.jsonl")


async def _fill_timelines(settings: Settings) -> None:
    """Straight into the shared cache, which is many times quicker than a first read by every fan."""
    async with open_context(settings) as ctx:
        full = Timeline([ctx.node.next_id() for _ in range(settings.timeline_size)], floor=1, stamp=1)

        async def fill(reader: int) -> None:
            await ctx.cache.fill_timeline(reader, await ctx.cache.open_timeline(reader), full)

        async for users in ctx.store.scan_records(Kind.USER):
            await asyncio.gather(*(fill(int(user.key)) for user in users))


def _await_deliveries(site: Feedloom, count: int) -> None:
    while (done := site.status()["deliveries"]) < count:
        time.sleep(0.005)
    assert done == count


def _rate(site: Feedloom, in_step: bool) -> float:
    """`in_step`, each author's post is delivered before the next, so that no two share a visit to a timeline."""
    site.settle()
    goal, began = site.status()["deliveries"], time.perf_counter()
    for _ in range(POSTS_EACH):
        site.each(("POST", "posts", f"author{author}", {"text": "news"}) for author in range(AUTHORS))
        goal += AUTHORS * AUDIENCE
        if in_step:
            _await_deliveries(site, goal)
    _await_deliveries(site, goal)
    return POSTS_EACH * AUTHORS * AUDIENCE / (time.perf_counter() - began)


def _textbook(url: str) -> float:
    """The measurement at the end of `textbook.load`."""
    os.environ["BASELINE_REDIS"] = url
    textbook = importlib.import_module("bench.textbook")
    followers = [f"idle{n}" for n in range(AUDIENCE)]
    with on_core(SERVER_CORE), Redis.from_url(url) as redis:
        ms = sum(timed_ms(textbook.fan_out, redis, textbook.FIRST_ID + n, followers) for n in range(30))
    return 30 * AUDIENCE / ms * 1000


def _timeline_bytes(url: str) -> int:
    with Redis.from_url(url) as redis:
        keys = [key for _, key in zip(range(2_000), redis.scan_iter("feedloom:*}[0-9]*", 1_000), strict=False)]
        return max(redis.memory_usage(key) for key in keys)


def _large_and_small(site: Feedloom) -> tuple[float, float]:
    """Milliseconds for a large audience, and for a small one whose post comes just after."""
    site.call("GET", "feed", "friend")
    site.settle()
    goal, began = site.status()["deliveries"] + CROWD + 1, time.perf_counter()
    site.call("POST", "posts", "large", {"text": "to everyone"})
    small_began = time.perf_counter()
    post = site.call("POST", "posts", "small", {"text": "to a friend"})["postId"]
    while [item["postId"] for item in site.call("GET", "feed?limit=1", "friend")["items"]] != [post]:
        time.sleep(0.01)
    small = time.perf_counter() - small_began
    _await_deliveries(site, goal)
    return (time.perf_counter() - began) * 1000, small * 1000
