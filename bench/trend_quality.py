"""How soon planted bursts trend, and how often anything else does, on generated days of real text.

python bench/trend_quality.py FOLDER_OF_TXT [--posts-a-day 20000] [--authors 5000] [--days 8] [--seed 1]

Each .txt file is a language, with a post a line. Each language has its own daily rhythm, each morning has a greeting,
and the last afternoon has three times the usual volume. On the last day, bursts by many authors are planted, and floods
by one author. A false trend is any other name in the top 10 on that day.
"""

import argparse
import asyncio
import math
import random
import statistics
from pathlib import Path

from feedloom.reads.replay import Said, replay
from feedloom.rules.topics import key
from feedloom.rules.trends import DAY, HOUR, MINUTE

START = 19_000 * DAY
BURST_LENGTH = 45 * MINUTE
BURSTS = ["#zorvath", "quillon", "marbeck tessary", "#Ölçüm", "vandrel", "@oskarvell", "#brimsway", "تلفريكان"]


def background(languages, options, rng):
    total = sum(map(len, languages))
    for hour in range(options.days * 24):
        surge = 3 if hour // 24 == options.days - 1 and 14 <= hour % 24 < 18 else 1
        for shift, lines in enumerate(languages):
            rhythm = 1 + 0.8 * math.sin((hour - 10 + 2 * shift) * math.tau / 24)
            for _ in range(int(options.posts_a_day / 24 * len(lines) / total * rhythm * surge + rng.random())):
                greeting = " #goodmorning" if 6 <= hour % 24 < 9 and rng.random() < 0.2 else ""
                at = START + hour * HOUR + rng.randrange(HOUR)
                yield Said(at, rng.randrange(options.authors), rng.choice(lines) + greeting)


def planted(name, start, lines, options, rng, author=None):
    """Grows evenly to twice its mean rate, which is 3% of the mean volume or a post every 3 minutes."""
    for _ in range(max(15, round(0.03 * options.posts_a_day * BURST_LENGTH / DAY))):
        at = start + int(BURST_LENGTH * math.sqrt(rng.random()))
        yield Said(at, author or rng.randrange(options.authors), f"{name}: {rng.choice(lines)}")


async def main(options):
    rng = random.Random(options.seed)
    languages = [path.read_text().splitlines() for path in sorted(options.texts.glob("*.txt"))]
    lines, last_day = max(languages, key=len), START + (options.days - 1) * DAY
    posts = list(background(languages, options, rng))
    starts = {key(name): last_day + HOUR + n * 160 * MINUTE for n, name in enumerate(BURSTS)}
    bursts = {}
    for number, name in enumerate(BURSTS):
        bursts[key(name)] = list(planted(name, starts[key(name)], lines, options, rng))
        posts += bursts[key(name)]
        posts += planted(f"#flood{number}", starts[key(name)] + HOUR, lines, options, rng, author=number + 1)

    delays, false, steps, spoilt = {}, set(), 0, 0
    async for now, trends in replay(posts, options.step * MINUTE, since=last_day):
        top = {key(trend.name): trend.name for trend in trends[:10]}
        for topic in top.keys() & starts.keys():
            delays.setdefault(topic, ((now - starts[topic]) / MINUTE, sum(post.at < now for post in bursts[topic])))
        others = {name for topic, name in top.items() if not any(topic in burst or burst in topic for burst in starts)}
        false, steps, spoilt = false | others, steps + 1, spoilt + bool(others)
    print(f"{len(posts):,} posts; {len(delays)} of {len(starts)} bursts found")
    for unit, values in zip(["minutes", "posts"], zip(*delays.values(), strict=True), strict=False):
        print(f"delay in {unit}: median {statistics.median(values):.0f}, worst {max(values):.0f}")
    print(f"{len(false)} false trends, in {spoilt} of {steps} lists:", *sorted(false)[:30])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", type=Path)
    for option, default in {"posts-a-day": 20_000, "authors": 5_000, "days": 8, "step": 2, "seed": 1}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    asyncio.run(main(parser.parse_args()))
