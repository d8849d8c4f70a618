"""Home pages, and writes beside them, on a whole follow graph."""

import json
import random
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from bench.rig import ADMIN_KEY, HERE, Feedloom, Load, baseline, middle, services, timed_ms, write_requests, wrk

THRESHOLD = 1_000
Row = tuple[str, str, str]


def embedded(work: Path, options: Namespace) -> Iterator[Row]:
    subprocess.run([sys.executable, HERE / "sql_join.py", work], check=True)
    site = Feedloom(work / "embedded", {}, celebrity_threshold=THRESHOLD)
    yield "import, embedded", import_workload(site, work), "under 120 s"
    with site.serve(), baseline("sql_join", BASELINE_DB=str(work / "baseline.db")) as rival:
        ours, theirs = _home_pages(site, rival, work, options)
        yield "home page, embedded", _compared(ours, theirs, "sql_join.py"), "5×, lower p99"
        yield from _cold_readers(site, work)
        read_only = partial(_reading, rival, work / "readers.txt", options)
        mixed = _in_turns(options.rounds, partial(_mixed, site, work, options, count(options.seed * 100)), read_only)
        yield "home pages with 10% posts and likes", _compared(*mixed, "sql_join.py, read-only"), "3×"
        posts = median(_posts(site, work, options) for _ in range(options.rounds))
        yield "durable posts, consumers keeping up", f"{posts:,.0f}/s", "1,700/s"
        yield _likes(site, work, options)
        _repost_and_reply(site, work, options)
        lively = _in_turns(options.rounds, partial(_reading, site.url, work / "tokens.txt", options), read_only)
        yield "home page of reposts and replies too", _compared(*lively, "sql_join.py, without them"), ""
        seconds, _ = site.run("verify", "--sample", 500)
        yield "verify, 500 users", f"no difference, {seconds:.0f} s", "no difference"
        yield "peak memory of the server, embedded", f"{site.peak_mb():,.0f} MB", "under 1,500 MB"


def on_valkey(work: Path, options: Namespace) -> Iterator[Row]:
    with services(work / "ours", "postgres", "valkey") as urls, services(work / "theirs", "valkey") as others:
        redis = others["FEEDLOOM_CACHE_URL"]
        subprocess.run(
            ["env", f"BASELINE_REDIS={redis}", sys.executable, HERE / "textbook.py", work],
            stdout=sys.stderr,
            check=True,
        )
        site = Feedloom(work / "on-valkey", urls, celebrity_threshold=THRESHOLD)
        yield "import, PostgreSQL", import_workload(site, work), ""
        with site.serve(), baseline("textbook", BASELINE_REDIS=redis) as rival:
            ours, theirs = _home_pages(site, rival, work, options)
            yield "home page, PostgreSQL + Valkey", _compared(ours, theirs, "textbook.py"), "6×"


def import_workload(site: Feedloom, work: Path) -> str:
    runs = {
        name: site.run("import", name.partition(".")[0], work / name)
        for name in ("follows.csv", "posts.jsonl", "likes.csv")
    }
    parts = ", ".join(f"{name.partition('.')[0]} {seconds:.0f}" for name, (seconds, _) in runs.items())
    return (
        f"{sum(seconds for seconds, _ in runs.values()):.0f} s ({parts}), {max(mb for _, mb in runs.values()):,.0f} MB"
    )


def _home_pages(site: Feedloom, rival: str, work: Path, options: Namespace) -> tuple[Load, Load]:
    """Both are warmed, checked to show the same posts, and then timed in turns."""
    readers = (work / "readers.txt").read_text().split()
    site.settle()
    (work / "tokens.txt").write_text("\n".join(site.tokens(readers)))
    pages = site.each(("GET", "feed", reader) for reader in readers)
    for reader, page in zip(readers[:100], pages, strict=False):
        theirs = site.http.get(f"{rival}/api/v1/feed", headers={"Authorization": f"Bearer {reader}"}).json()
        assert [item["text"] for item in json.loads(page)["items"]] == [item["text"] for item in theirs["items"]]
    site.settle()
    rivals = (
        partial(_reading, site.url, work / "tokens.txt", options),
        partial(_reading, rival, work / "readers.txt", options),
    )
    _in_turns(1, *rivals)
    return _in_turns(options.rounds, *rivals)


def _reading(url: str, tokens: Path, options: Namespace) -> Load:
    return wrk(f"{url}/api/v1/feed", "readers.lua", tokens, options.seconds)


def _in_turns(rounds: int, ours: Callable[[], Load], theirs: Callable[[], Load]) -> tuple[Load, Load]:
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    return middle([first for first, _ in pairs]), middle([second for _, second in pairs])


def _compared(ours: Load, theirs: Load, name: str) -> str:
    return (
        f"{ours.rate:,.0f}/s, p99 {ours.p99_ms:.1f} ms: {ours.rate / theirs.rate:.1f}× "
        f"{name} ({theirs.rate:,.0f}/s, p99 {theirs.p99_ms:.1f} ms)"
    )


def _sample_posts(work: Path, size: int, seed: int) -> list[dict]:
    lines = (work / "posts.jsonl").read_text().splitlines()
    return [json.loads(line) for line in random.Random(seed).choices(lines, k=size)]


def _cold_readers(site: Feedloom, work: Path) -> Iterator[Row]:
    """Whom they follow is drawn by how much each posts. The import leaves every cache cold."""
    sizes = {300: "under 10 ms", 5_000: ""}
    with (work / "cold.csv").open("w") as file:
        for size in sizes:
            for n in range(9):
                authors = list(dict.fromkeys(post["author"] for post in _sample_posts(work, 3 * size, n)))[:size]
                file.writelines(f"cold{size}_{n},{author}\n" for author in authors)
    site.run("import", "follows", work / "cold.csv")
    site.settle()
    for size, target in sizes.items():
        ms = median(timed_ms(site.call, "GET", "feed", f"cold{size}_{n}") for n in range(9))
        yield f"first read by a cold reader who follows {size:,}", f"{ms:.1f} ms", target
    site.each(("GET", "feed", reader) for reader in (work / "readers.txt").read_text().split())


def _keeping_up(site: Feedloom, requests: Path, options: Namespace) -> Load:
    """The rate over the whole time until the consumers have caught up."""
    site.settle()
    load = wrk(site.url, "requests.lua", requests, options.seconds)
    return Load(load.requests / (load.requests / load.rate + timed_ms(site.settle) / 1000), load.p99_ms)


def _recent_posts(site: Feedloom, work: Path) -> list[str]:
    pages = site.each(("GET", "feed", reader) for reader in (work / "readers.txt").read_text().split()[:2_000])
    return sorted({item["postId"] for page in pages for item in json.loads(page)["items"]})


def _mixed(site: Feedloom, work: Path, options: Namespace, seeds: Iterator[int]) -> Load:
    """Counts only the home pages."""
    seed = next(seeds)
    rng, tokens, recent = random.Random(seed), (work / "tokens.txt").read_text().split(), _recent_posts(site, work)
    requests = []
    for post in _sample_posts(work, 5_000, seed):
        requests += [("GET", "feed", token, None, None) for token in rng.choices(tokens, k=18)]
        requests.append(("POST", "posts", ADMIN_KEY, post["author"], {"text": post["text"]}))
        requests.append(("POST", f"posts/{rng.choice(recent)}/like", rng.choice(tokens), None, None))
    rng.shuffle(requests)
    load = _keeping_up(site, write_requests(work / "mixed.tsv", requests), options)
    return Load(load.rate * 0.9, load.p99_ms)


def _posts(site: Feedloom, work: Path, options: Namespace) -> float:
    posts = _sample_posts(work, 40_000, time.time_ns())
    requests = (("POST", "posts", ADMIN_KEY, post["author"], {"text": post["text"]}) for post in posts)
    return _keeping_up(site, write_requests(work / "posts.tsv", requests), options).rate


def _likes(site: Feedloom, work: Path, options: Namespace) -> Row:
    """Every like is a new one, by another user."""
    rng, recent = random.Random(1), _recent_posts(site, work)
    users = sorted({line.partition(",")[0] for line in (work / "follows.csv").read_text().split()[1:]})

    def rate(posts: list[str]) -> float:
        requests = (("POST", f"posts/{rng.choice(posts)}/like", ADMIN_KEY, user, None) for user in users)
        return _keeping_up(site, write_requests(work / "likes.tsv", requests), options).rate

    rates = [(rate([recent[n]]), rate(recent)) for n in range(1 + options.rounds)][1:]
    one, spread = (median(each) for each in zip(*rates, strict=True))
    return "likes on one post", f"{one:,.0f}/s: {one / spread:.0%} of spread likes ({spread:,.0f}/s)", "80%"


def _repost_and_reply(site: Feedloom, work: Path, options: Namespace) -> None:
    """Makes the newest entries three tenths reposts and two tenths replies."""
    rng, recent = random.Random(options.seed), _recent_posts(site, work)

    def act(post: dict) -> tuple:
        other, author, body = rng.choice(recent), post["author"], {"text": post["text"]}
        calls = ("posts", author, body), (f"posts/{other}/repost", author), ("posts", author, body | {"replyTo": other})
        return "POST", *rng.choices(calls, [5, 3, 2])[0]

    site.each(map(act, _sample_posts(work, 30_000, options.seed)))
    site.settle()
    site.each(("GET", "feed", reader) for reader in (work / "readers.txt").read_text().split())
    time.sleep(10)  # until the horizon has passed them
