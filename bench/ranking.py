"""How long the ranked feed takes, through HTTP on one connection, and what its consumer costs.

python -m bench.ranking [--requests 1000] [--cluster]
"""

import argparse
import asyncio
import http.client
import json
import random
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.rig import ADMIN_KEY, LOAD_CORE, Feedloom, on_core, services
from feedloom.app import open_context
from feedloom.consumers.features import FEATURES
from feedloom.model.events import Liked, PostPublished
from feedloom.model.records import Kind
from feedloom.reads.features import HISTORIES, PACES, void_features
from feedloom.settings import Settings
from feedloom.worker import work

READERS = 50
LIKES_A_READER = 300
EVENTS_A_BATCH = 700  # what 1,700 a second come to between two batches


def import_community(site, folder, users, follows):
    """A few accounts send most of the posts: 20 a user in all, over five days."""
    draw, now = random.Random(1), datetime.now(UTC)
    authors = draw.choices(range(users), [draw.lognormvariate(0, 1.5) for _ in range(users)], k=20 * users)
    posts = [
        {"author": f"u{author}", "text": f"post {n} " + "word " * draw.randrange(40), "ref": str(n)}
        | {"createdAt": (now - timedelta(days=5 * (1 - n / len(authors)))).isoformat()}
        for n, author in enumerate(authors)
    ]
    for n in range(500, len(posts), 10):
        posts[n] |= {"repostOf": str(n - draw.randrange(1, 500) | 1), "text": ""}
    files = {
        "follows": [
            {"follower": f"u{reader}", "followee": f"u{other}"}
            for reader in range(READERS)
            for other in draw.sample(range(users), follows)
        ],
        "posts": posts,
        "likes": [
            {"user": f"u{user}", "post": str(draw.randrange(len(posts)) | 1)}
            for user in range(users)
            for _ in range(LIKES_A_READER if user < READERS else 20)
        ],
    }
    for kind, rows in files.items():
        (path := folder / f"{kind}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        site.run("import", kind, path)


def time_pages(url, requests):
    def call(path, reader):
        start = time.perf_counter()
        connection.request("GET", path, headers={"Authorization": f"Bearer {ADMIN_KEY}", "Act-As": f"@u{reader}"})
        body = (response := connection.getresponse()).read()
        elapsed = time.perf_counter() - start
        assert response.status < 300, body
        return elapsed * 1000, json.loads(body)

    def measure(name, queries):
        times, pages = zip(
            *(call(f"/api/v1/feed?{query}", n % READERS) for n, query in enumerate(queries)), strict=True
        )
        assert all(len(page["items"]) == 20 for page in pages)
        fallbacks = sum(page.get("ranked") is False for page in pages)
        print(f"{name:40}{len(times):9}{np.median(times):9.2f}{np.percentile(times, 99):9.2f}{fallbacks:11}")
        return [page["nextCursor"] for page in pages]

    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        print(f"{'page':40}{'requests':>9}{'p50 ms':>9}{'p99 ms':>9}{'fallbacks':>11}")
        measure("ranked, the server's first ever", ["order=top"])
        measure("ranked, each reader's first", ["order=top"] * READERS)
        cursors = measure("ranked, first", ["order=top"] * requests)
        measure("ranked, second", [f"order=top&cursor={cursor}" for cursor in cursors])
        cursors = measure("chronological, first", [""] * requests)
        measure("chronological, second", [f"cursor={cursor}" for cursor in cursors])


async def time_consumer(settings):
    """Processor time, the outbox included. Half of the events are likes and half are posts."""
    async with open_context(settings) as ctx:
        ids = [int(put.key) async for batch in ctx.store.scan_records(Kind.USER) for put in batch]
        for name, held in (("nobody reads", []), ("everybody reads", ids)):
            await void_features(ctx)
            spent, draw = 0, random.Random(1)
            for _ in range(5):
                await asyncio.sleep(0.01)
                await HISTORIES.many(ctx, held), await PACES.many(ctx, held)
                await ctx.publish(
                    *(draw.choice([Liked, PostPublished])(draw.choice(ids), 1) for _ in range(EVENTS_A_BATCH))
                )
                start = time.process_time()
                assert await work(ctx, FEATURES) == EVENTS_A_BATCH
                spent += time.process_time() - start
            print(f"features consumer, when {name} the ranked feed: {spent / 5 / EVENTS_A_BATCH * 1e6:.0f} µs an event")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, default=1_000)
    parser.add_argument("--users", type=int, default=1_000)
    parser.add_argument("--follows", type=int, default=300)
    parser.add_argument("--cluster", action="store_true", help="on PostgreSQL and Valkey")
    options = parser.parse_args()
    with (
        TemporaryDirectory(prefix=".bench-", dir=".") as folder,
        services(Path(folder), *(["postgres", "valkey"] if options.cluster else [])) as urls,
    ):
        site = Feedloom(Path(folder, "data"), urls)
        import_community(site, Path(folder), options.users, options.follows)
        with site.serve(), on_core(LOAD_CORE):
            site.settle()
            time_pages(site.url, options.requests)
        asyncio.run(time_consumer(Settings.from_environment(site.env)))


if __name__ == "__main__":
    main()
