"""The community's past, acted out in order on a clock of its own."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from feedloom.actions.tokens import issue_token
from feedloom.actions.trends import set_trend_rules
from feedloom.consumers import GROUPS
from feedloom.demo.community import Community, viewer_of
from feedloom.demo.script import CHATTER, PEOPLE, THREADS, VISITOR
from feedloom.rules.trends import TrendRules
from feedloom.runtime.clock import Clock
from feedloom.runtime.context import Context
from feedloom.runtime.node import Node

DAY = 24 * 60  # in minutes, as all ages here are
SPACING = 1.3  # each conversation is this many times as old as the next
CHATTER_AGE = 40


class _Past(Clock):
    def __init__(self, present: int) -> None:
        super().__init__()
        self._present = present
        self.age = 0.0

    def now(self) -> int:
        return self._present - int(self.age * 60_000)

    def catch_up(self, ms: int) -> None:
        """It is behind the other processes on purpose."""


async def act_out_history(live: Context, community: Community, password: str) -> str:
    """Returns the visitor's token."""
    clock = _Past(live.clock.now())
    ctx = replace(live, clock=clock, node=Node(live.store, clock, "the demo's past", ""))
    random = community.random

    async def go_to(age: float) -> None:
        clock.age = age
        await ctx.node.renew()

    for number, person in enumerate(community.locals):
        await go_to((500 - 5 * number) * DAY)
        await community.join(ctx, person)
    await go_to(14 * DAY)
    await community.join(ctx, PEOPLE.cast[0], password)
    await asyncio.gather(_make_friends(ctx, community), *(community.pose(live, person) for person in PEOPLE.cast))
    await set_trend_rules(live, TrendRules(categories={topic.category: topic.endings[:1] for topic in CHATTER.topics}))

    async def small_talk() -> AsyncIterator[int]:
        while True:
            yield await community.chatter(ctx)

    talk = small_talk()
    steps = [(random.uniform(2, CHATTER_AGE), talk, 8) for topic in CHATTER.topics for _ in topic.lines]
    for number, thread in enumerate(reversed(THREADS.history)):
        age, gap = 6 * SPACING**number - 5, 6 * SPACING**number * (1 - 1 / SPACING)
        lines, count = community.converse(ctx, thread), len(thread.lines) + 1
        steps += [(age - gap * n / count, lines, 12 if n else 60 if thread.pictures else 36) for n in range(count)]
    for age, source, most_fans in sorted(steps, key=lambda step: -step[0]):
        await go_to(age)
        if post := await anext(source, None):
            await community.applaud(ctx, post, random.randint(most_fans // 4, most_fans))
    while (await live.log.backlog(GROUPS)).count:  # the first page seen must have its trends
        await asyncio.sleep(0.05)
    return await issue_token(live, (await viewer_of(live, VISITOR)).id, None)


async def _make_friends(ctx: Context, community: Community) -> None:
    random, visitor = community.random, PEOPLE.cast[0]
    public = [person for person in PEOPLE.cast if not person.private]
    circles = {person: random.sample(public, 11) + random.sample(community.crowd, 3) for person in community.locals}
    circles[visitor] = community.crowd[:8] + [person for person in public if person.handle not in PEOPLE.strangers]
    await asyncio.gather(*(community.follow(ctx, person, circle) for person, circle in circles.items()))
