"""Every other route and command, one call at a time, each for a user or a post that it has not met before."""

import asyncio
import json
import random
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from bench.feeds import THRESHOLD, Row, import_workload
from bench.rig import Feedloom, timed_ms
from feedloom.app import open_context
from feedloom.model.changes import Link
from feedloom.model.edges import Relation
from feedloom.model.events import Imported
from feedloom.model.ids import id_at
from feedloom.settings import Settings

CALLS = 30
GIANT = 5_000_000


def routes(work: Path, options: Namespace) -> Iterator[Row]:
    site = Feedloom(work / "routes", {}, celebrity_threshold=THRESHOLD)
    yield "import", import_workload(site, work), ""
    began = time.perf_counter()
    with site.serve():
        yield "start-up", f"{time.perf_counter() - began:.1f} s", ""
        yield "indexing and counting the import", f"{timed_ms(site.settle) / 1000:.0f} s", ""
        for name, calls in _calls(site, work, random.Random(options.seed)):
            times = [timed_ms(site.each, [call]) for call in calls]
            yield name, f"{median(times):.1f} ms, at most {max(times):.0f}", ""
        rebuilds = (["rebuild", what] for what in ("counters", "timelines", "trends", "search"))
        for command in (["verify"], ["export", work / "export"], *rebuilds):
            seconds, mb = site.run(*command)
            yield " ".join(each for each in command if isinstance(each, str)), f"{seconds:.0f} s, {mb:,.0f} MB", ""
        yield "peak memory of the server", f"{site.peak_mb():,.0f} MB", ""
    seconds, mb = Feedloom(work / "restored", {}).run("restore", work / "export")
    yield "restore", f"{seconds:.0f} s, {mb:,.0f} MB", ""


def _calls(site: Feedloom, work: Path, rng: random.Random) -> Iterator[tuple[str, list[tuple]]]:
    readers = iter((work / "readers.txt").read_text().split())
    with (work / "posts.jsonl").open() as file:
        posts = [json.loads(line) for line in islice(file, 50_000)]
    famous = [author for author, _ in Counter(post["author"] for post in posts).most_common(CALLS)]
    theirs = [site.call("GET", f"users/@{author}/posts?limit=1")["items"][0]["postId"] for author in famous]
    words = [" ".join(word for word in post["text"].split() if word.isascii() and word.isalpha()) for post in posts]
    queries = ["+".join(rng.sample(each.split(), 2)) for each in words if len(each.split()) > 1]
    days_ago = id_at(round(time.time() * 1000) - 6 * 86_400_000)

    def calls(method: str, path: str, values: list = famous, *body: object) -> list[tuple]:
        return [(method, path.format(value), next(readers), *body) for value in values[:CALLS]]

    thread = theirs[0]
    for _ in range(100):
        site.call("POST", "posts", next(readers), {"text": "aside", "replyTo": theirs[1]})
        thread = site.call("POST", "posts", next(readers), {"text": "onwards", "replyTo": thread})["postId"]
    yield "home page, first read", calls("GET", "feed")
    yield "home page, six days back", calls("GET", f"feed?cursor={days_ago}")
    yield "poll", calls("GET", f"feed?since={theirs[0]}")
    yield "ranked page, first read", calls("GET", "feed?order=top")
    yield "tweet-style home page, first read", calls("GET", "/v1/timeline/home")
    yield "user", calls("GET", "users/@{}")
    yield "profile page", calls("GET", "users/@{}/posts")
    yield "followers", calls("GET", "users/@{}/followers")
    yield "likes", calls("GET", "users/me/likes")
    yield "replies", calls("GET", f"posts/{theirs[1]}/replies")
    yield "ancestors", calls("GET", f"posts/{thread}/ancestors")
    yield "search, top", calls("GET", "search/posts?q={}", queries)
    yield "search, latest", calls("GET", "search/posts?order=latest&q={}", queries[CALLS:])
    yield "user search", calls("GET", "search/users?q={}", [author[:4] for author in famous])
    yield "trends", calls("GET", "trends")
    yield "post", calls("POST", "posts", famous, {"text": "news"})
    yield "like", calls("POST", "posts/{}/like", theirs)
    yield "repost", calls("POST", "posts/{}/repost", theirs)
    yield "follow", calls("POST", "users/@{}/follow")
    yield "edit", [("PATCH", f"posts/{post}", user, {"text": "new"}) for post, user in zip(theirs, famous, strict=True)]
    yield "delete", [("DELETE", f"posts/{post}", user) for post, user in zip(theirs, famous, strict=True)]
    yield "erase an account", calls("DELETE", "users/me")
    site.settle()


def giant(work: Path, options: Namespace) -> Iterator[Row]:
    """The followers are bare edges, put straight into the store: a post by a celebrity never looks at them."""
    site = Feedloom(work / "giant", {})
    with site.serve():
        star, _ = (int(site.call("POST", "users", body={"handle": each})["userId"]) for each in ("star", "plain"))
        asyncio.run(_add_followers(Settings.from_environment(site.env), star))
        site.settle()

        def post(author: str) -> None:
            site.each([("POST", "posts", author, {"text": "news"})] * 1_000)
            site.settle()

        rounds = [[timed_ms(post, author) / 1_000 for author in ("star", "plain")] for _ in range(options.rounds)]
        famous, plain = (median(each) for each in zip(*rounds, strict=True))
        assert site.call("GET", "users/@star")["followerCount"] == GIANT
        yield (
            f"a post to {GIANT:,} followers",
            f"{famous:.2f} ms, consumers included; to none, {plain:.2f} ms",
            "the same",
        )


async def _add_followers(settings: Settings, star: int) -> None:
    async with open_context(settings) as ctx:
        for start in range(1, GIANT, 20_000):
            await ctx.store.commit([Link(Relation.FOLLOW, fan, star, fan) for fan in range(start, start + 20_000)])
        await ctx.publish(Imported(followed=(star,)))
