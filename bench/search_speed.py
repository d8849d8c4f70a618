"""Indexing rate, search latency over HTTP, and how soon a new post is found.

python -m bench.search_speed [--posts 100000] [--queries 300] [--search-url URL]

The posts span a year, so the trend consumer has little to do. Query words are drawn as the posts' are: many are common.
"""

import argparse
import random
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.rig import timed_ms
from bench.search_rig import imported, search, words, write_posts

FORMS = ["{}", "{}", "{} {}", "{} {}", "{} {} {}", '"{} {}"', "#{}", "{} -{}"]


def report(name, times):
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    print(f"{name}: p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms")


def measure(server, queries):
    def ask(kind, q, order="top"):
        return search(server, kind, "u1", q=q, order=order)

    def wait_for(word):
        while not ask("posts", word):
            time.sleep(0.01)

    rng, delays = random.Random(2), []
    for order in ("latest", "top"):
        report(order, [timed_ms(ask, "posts", rng.choice(FORMS).format(*words(rng, 3)), order) for _ in range(queries)])
    report("users", [timed_ms(ask, "users", f"u{rng.randrange(999)}") for _ in range(queries)])
    for number in range(10):
        server.call("POST", "posts", "u1", {"text": f"fresh{number}"})
        delays.append(timed_ms(wait_for, f"fresh{number}"))
    report("from posted to found", delays)
    print(f"the server's peak memory: {server.peak_mb():,.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--posts", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--search-url", default="")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        write_posts(file := Path(folder, "posts.jsonl"), options.posts, 365 * 86_400)
        with imported(file, options.search_url) as (server, seconds):
            print(f"indexed {options.posts / seconds:,.0f} posts a second")
            measure(server, options.queries)
