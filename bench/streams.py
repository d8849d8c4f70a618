"""Open streams on one process: what they take in memory, and how soon a post reaches them.

    python -m bench.streams [--streams 5000] [--cluster]

A delay runs from just before the post's request is sent until a client has read the event from its socket.
"""

import argparse
import asyncio
import random
import re
import resource
import tempfile
import time
from pathlib import Path
from statistics import quantiles

import httpx
import uvloop

from bench.rig import ADMIN_KEY, LOAD_CORE, Feedloom, on_core, services

_SENT_AT = re.compile(rb'"text":"sent (\d+) ')


class Screen(asyncio.Protocol):
    def __init__(self, token: str, delays: list[float]) -> None:
        self.token, self.delays, self.rest = token, delays, b""
        self.opened = asyncio.get_running_loop().create_future()

    def connection_made(self, transport) -> None:
        transport.write(
            f"GET /api/v1/feed/stream HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {self.token}\r\n\r\n".encode()
        )

    def data_received(self, data: bytes) -> None:
        now = time.perf_counter_ns()
        if not self.opened.done():
            self.opened.set_result(data)
        whole, _, self.rest = (self.rest + data).rpartition(b"\n\n")
        self.delays += [(now - int(sent)) / 1e6 for sent in _SENT_AT.findall(whole)]


def resident_mb(site: Feedloom) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{site.pid}/status").read_text())[1]) / 1024


async def measure(site: Feedloom, tokens: list[str], audiences: dict[str, int], options: argparse.Namespace) -> None:
    loop, delays, transports = asyncio.get_running_loop(), [], []

    async def open_streams(share: list[str]) -> None:
        for token in share:
            screen = Screen(token, delays)
            transport, _ = await loop.create_connection(lambda s=screen: s, "127.0.0.1", site.http.base_url.port)
            transports.append(transport)
            assert (await screen.opened).startswith(b"HTTP/1.1 200"), screen.opened.result()

    async def post(author: str) -> None:
        text = f"sent {time.perf_counter_ns()} " + "and a sentence of the usual length " * 3
        (await http.post("/api/v1/posts", json={"text": text}, headers={"Act-As": f"@{author}"})).raise_for_status()

    async def time_posts(title: str, authors: list[str], pause: float) -> None:
        delays.clear()
        async with asyncio.TaskGroup() as posting:
            began = loop.time()
            for number, author in enumerate(authors):
                await asyncio.sleep(began + number * pause - loop.time())
                posting.create_task(post(author))
        due = sum(audiences[author] for author in authors)
        async with asyncio.timeout(60):
            while len(delays) < due:
                await asyncio.sleep(0.1)
        assert len(delays) == due, f"{len(delays)} events came of {due}"
        cuts = quantiles(delays, n=100)
        print(f"| {title} ({due:,} events) | p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms | p99 under 250 ms |")

    before, began = resident_mb(site), loop.time()
    await asyncio.gather(*(open_streams(tokens[start::32]) for start in range(32)))
    print(f"| open {len(tokens):,} streams | {loop.time() - began:.1f} s | |")
    headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
    async with httpx.AsyncClient(base_url=site.url, headers=headers, trust_env=False, timeout=60) as http:
        ordinary = random.Random(1).choices(sorted(audiences.keys() - {"star"}), k=options.rate * options.seconds)
        await time_posts(
            f"{options.rate} posts a second, each to about {options.follows} streams", ordinary, 1 / options.rate
        )
        await time_posts("a post a second to every stream", ["star"] * options.seconds, 1)
    after = resident_mb(site)
    print(
        f"| memory | {before:.0f} MB, then {after:.0f} MB: {(after - before) * 1024 / len(tokens):.0f} KB a stream | |"
    )
    for transport in transports:
        transport.close()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.streams", description=__doc__)
    parser.add_argument("--streams", type=int, default=5_000, help="each of its own user")
    parser.add_argument("--follows", type=int, default=100, help="of each user, besides one account that all follow")
    parser.add_argument("--rate", type=int, default=20, help="ordinary posts a second")
    parser.add_argument("--seconds", type=int, default=8, help="the length of each timing")
    parser.add_argument("--cluster", action="store_true", help="on PostgreSQL and Valkey")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    chance, users = random.Random(1), [f"u{number}" for number in range(options.streams)]
    audiences = dict.fromkeys(users, 1) | {"star": 0}  # authors hear themselves
    with (
        tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder,
        services(work := Path(folder).resolve(), *(["postgres", "valkey"] if options.cluster else [])) as urls,
    ):
        with (work / "follows.csv").open("w") as file:
            print("follower,followee", file=file)
            for user in users:
                for followee in sorted({"star", *chance.sample(users, options.follows)} - {user}):
                    print(user, followee, sep=",", file=file)
                    audiences[followee] += 1
        site = Feedloom(work / "data", urls)
        site.run("import", "follows", work / "follows.csv")
        with site.serve(), on_core(LOAD_CORE):
            site.settle()
            tokens = site.tokens(users)
            site.each(("GET", "feed", user) for user in users)  # as a client would, so fan-out has timelines to fill
            print("| work | measured | target |\n|---|---|---|")
            uvloop.run(measure(site, tokens, audiences, options))


if __name__ == "__main__":
    main()
