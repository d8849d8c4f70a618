"""A seeded community whose tastes the ranker cannot see: how good is each order, and how honest is the report?

    python -m bench.simulation [--readers 200] [--days 6] [--seeds 5]

It runs the real reads, consumers, log and training on an embedded store, with a clock of its own.
"""

import argparse
import asyncio
from collections import defaultdict
from itertools import count
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import Struct

from feedloom.actions.posts import insertion
from feedloom.actions.served import write_served
from feedloom.actions.users import registration
from feedloom.app import open_context
from feedloom.consumers import CONSUMERS
from feedloom.model.changes import Link
from feedloom.model.edges import Relation
from feedloom.model.events import Liked, PostPublished
from feedloom.model.ids import imported_id, ms_of
from feedloom.model.ranking import Arm, Plan
from feedloom.model.records import Post, User
from feedloom.reads.ranking import top_page
from feedloom.reads.served import outcomes
from feedloom.rules import learning
from feedloom.rules.experiments import arm_for, compare
from feedloom.runtime.clock import Clock
from feedloom.settings import Settings
from feedloom.worker import work

HOUR = 3_600_000
ROUND_HOURS = 6
FOLLOWS = 30
TOPICS = 6
GROUP = 20  # readers who visit at the same moment, and so do not see one another's likes


class Result(Struct):
    ndcg: dict[str, float]
    training: learning.Training
    false_alarms: float


class SteppedClock(Clock):
    time = 1_750_000_000_000

    def now(self):
        return self.time


class Community:
    """Readers answer to topics, friendship, a post's worth, links and freshness. Only the last two can be seen."""

    def __init__(self, ctx, readers, seed):
        self.ctx, self.random, self.serials = ctx, np.random.default_rng(seed), count()
        normal, users = self.random.normal, readers + 1  # users are numbered from 1
        self.users = list(range(1, users))
        self.taste, self.topic = normal(size=(2, users, TOPICS)) / TOPICS**0.25
        self.eagerness, self.talent = normal(0, 0.5, (2, users))
        self.friendship = 2.0 * (self.random.random((users, users)) < 0.1)
        self.posts_a_day = self.random.lognormal(0, 1, users)
        self.follows = {
            user: [other for other in self.random.choice(self.users, FOLLOWS, replace=False).tolist() if other != user]
            for user in self.users
        }
        self.appeal = {}  # post → (author, what it is worth to anyone)
        self.engaged = defaultdict(set)

    def chances(self, reader, posts):
        """Of the reader engaging with each post, if they look at it."""
        authors, worth = map(np.array, zip(*map(self.appeal.get, posts), strict=True))
        hours = (self.ctx.clock.now() - ms_of(np.array(posts))) / HOUR
        liking = self.topic[authors] @ self.taste[reader] + self.friendship[reader, authors]
        odds = np.exp(-2.5 + self.eagerness[reader] + liking + worth - hours / 24)
        return odds / (1 + odds) * (authors != reader) * [post not in self.engaged[reader] for post in posts]

    def new_id(self, ago=0):
        return imported_id(self.ctx.clock.now() - int(ago), next(self.serials))

    async def found(self):
        users = [change for user in self.users for change in registration(User(user, f"u{user}", "Reader"))]
        ties = [
            Link(Relation.FOLLOW, user, other, self.new_id()) for user in self.users for other in self.follows[user]
        ]
        await self.ctx.commit(users + ties)

    async def advance(self, ms, acts):
        """Commit acts, each a post or a like, let the consumers see them, and move the clock on."""
        changes, events = [], []
        for act in acts:
            if isinstance(act, Link):
                changes.append(act)
                events.append(Liked(act.source, act.target))
                continue
            changes += insertion(act)
            events.append(PostPublished(act.author, act.id, act.reply_to, act.repost_of))
            if not act.repost_of:
                worth = self.talent[act.author] + self.random.normal() - 0.7 * ("://" in act.text) - bool(act.reply_to)
                self.appeal[act.id] = act.author, worth
        await self.ctx.commit(changes, *events)
        for consumer in CONSUMERS:
            while consumer.group in ("fanout", "features") and (await self.ctx.log.backlog([consumer.group])).count:
                await work(self.ctx, consumer)
        self.ctx.clock.time += ms

    async def post(self):
        self.ctx.clock.time += ROUND_HOURS * HOUR
        await self.ctx.node.renew()
        posts = [
            Post(self.new_id(ago), user, "https://example.com" if self.random.random() < 0.25 else "hello")
            for user in self.users
            for ago in self.random.random(self.random.poisson(self.posts_a_day[user] * ROUND_HOURS / 24))
            * (ROUND_HOURS * HOUR)
        ]
        await self.advance(1_000, posts)

    async def page(self, reader):
        page = await top_page(self.ctx, await self.ctx.memo.viewers.one(reader), None, learning.DEPTH, False)
        return [entry.post.id for entry in page.entries]

    async def visit(self, readers):
        """The further down the page, the less likely a look."""
        acts = []
        for reader in readers:
            if not (posts := await self.page(reader)):
                continue
            chances = self.chances(reader, posts) / np.sqrt(1 + np.arange(len(posts)) / 4)
            for place in np.flatnonzero(self.random.random(len(posts)) < chances):
                post, way = posts[place], self.random.random()
                self.engaged[reader].add(post)
                if way < 0.85:
                    acts.append(Link(Relation.LIKE, reader, post, self.new_id()))
                elif way < 0.93:
                    acts.append(Post(self.new_id(), reader, "indeed", post, self.appeal[post][0]))
                else:
                    acts.append(Post(self.new_id(), reader, repost_of=post))
        await self.advance(60_000, acts)

    async def live(self, days, before_visit=None):
        for _ in range(days * 24 // ROUND_HOURS):
            await self.post()
            visitors = self.random.permutation(self.users)[: len(self.users) // 2].tolist()
            for start in range(0, len(visitors), GROUP):
                if before_visit:
                    await before_visit(visitors[start : start + GROUP])
                await self.visit(visitors[start : start + GROUP])
            await write_served(self.ctx)


async def simulate(readers, days, seed, trials=1_000):
    """Live on the default weights and train; then, for one more day, mark the page that each order would give."""
    with TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder), rank_budget_ms=60_000, rank_log_per_hour=10**9)
        async with open_context(settings, clock=SteppedClock()) as ctx:
            community, usual = Community(ctx, readers, seed), ctx.ranker.plan
            await community.found()
            await community.live(days)
            log = await outcomes(ctx)
            training = learning.train(log, usual.usual.weights)
            arms = [
                Arm("chronological", 1, usual.usual.weights, chronological=True),
                Arm("default", 1, usual.usual.weights),
                Arm("trained", 1, tuple(training.weights.values())),
            ]
            marks = defaultdict(list)

            async def mark(visitors):
                for reader in visitors:
                    viewer = await ctx.memo.viewers.one(reader)
                    feed = [entry.post.id for entry in (await top_page(ctx, viewer, None, 1_000, False)).entries]
                    gain = dict(zip(feed, community.chances(reader, feed), strict=True))
                    for arm in arms:
                        ctx.ranker.plan = Plan(arm)
                        gains = [gain[post] for post in await community.page(reader)]
                        marks[arm.name].append(learning.ndcg(gains, list(gain.values())))
                    ctx.ranker.plan = usual

            await community.live(1, mark)
    return Result({name: fmean(each) for name, each in marks.items()}, training, false_alarms(log, trials))


def false_alarms(log, trials):
    """A/A: everyone had the same ranking, so each difference that the report finds between two arms is a false one."""
    (rates,) = learning.rates_by_arm(log).values()
    users = sorted({outcome.page.user for outcome in log})
    arms, alarms = (Arm("a", 0.5, ()), Arm("b", 0.5, ())), 0
    for trial in range(trials):
        plan, dealt = Plan(arms[0], f"trial {trial}", arms), defaultdict(list)
        for user, rate in zip(users, rates, strict=True):
            dealt[arm_for(plan, user).name].append(rate)
        alarms += compare(dealt)[1].difference.differs_from_zero
    return alarms / trials


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--readers", type=int, default=200)
    parser.add_argument("--days", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for seed in range(1, options.seeds + 1):
        result = asyncio.run(simulate(options.readers, options.days, seed))
        current, trained = result.training.current, result.training.trained
        print(
            f"seed {seed}: NDCG@20",
            *(f"{name} {value:.3f}," for name, value in result.ndcg.items()),
            f"held-out AUC {current.auc:.3f} → {trained.auc:.3f}, A/A false alarms {result.false_alarms:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
