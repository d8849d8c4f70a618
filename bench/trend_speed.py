"""Posts through the trend consumer for each second of CPU, from the store to the store, and the time of a refresh.

python -m bench.trend_speed [--posts 100000] [--rate 15000] [--places 0] [--texts FILE]

Each batch is a second's posts at the given rate. With --places, every post also counts for a city and a country.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from bench.rig import Feedloom
from bench.search_rig import write_posts
from feedloom.app import open_context
from feedloom.consumers.trends import TRENDS
from feedloom.model.events import PostPublished
from feedloom.model.records import Kind
from feedloom.reads.trends import trends_at
from feedloom.settings import Settings


async def measure(folder, rate):
    async with open_context(Settings(data_dir=folder)) as ctx:
        posts = sorted([int(each.key) async for records in ctx.store.scan_records(Kind.POST) for each in records])
        events = [PostPublished(0, post) for post in posts]
        started = time.process_time()
        for start in range(0, len(events), rate):
            await TRENDS.apply(ctx, events[start : start + rate])
        print(f"{len(posts) / (time.process_time() - started):,.0f} posts a second of CPU")
        started = time.perf_counter()
        await trends_at(ctx, "", 20)
        print(f"a refresh took {(time.perf_counter() - started) * 1000:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, default in {"posts": 100_000, "rate": 15_000, "places": 0}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--texts", type=Path, help="a post a line; otherwise words are generated")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        file = Path(folder, "posts.jsonl")
        write_posts(file, options.posts, options.posts / options.rate, options.texts, options.places)
        Feedloom(Path(folder), {}).run("import", "posts", file)
        uvloop.run(measure(Path(folder), options.rate))
