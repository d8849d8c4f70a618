"""What the demo's people can do."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from itertools import cycle, product
from random import Random

from feedloom.actions import graph, posts, users
from feedloom.api.feed import FeedQuery, latest_page
from feedloom.demo.script import CHATTER, PEOPLE, VISITOR, Person, Thread
from feedloom.model.views import STRANGER, Viewer
from feedloom.reads.callers import Caller
from feedloom.reads.users import look_up_user
from feedloom.runtime.context import Context

CROWD_SIZE = 60
OPERATOR = Caller(True, None, STRANGER)


class Community:
    """Seeded, so every run starts alike. Each act takes the context whose clock is to date it."""

    def __init__(self) -> None:
        self.random = random = Random(7)
        crowd = PEOPLE.crowd
        self.crowd = [
            Person(
                f"{given}{family}".lower(),
                f"{given} {family}",
                random.choice(crowd.locations),
                random.choice(crowd.bios),
            )
            for given, family in random.sample(list(product(crowd.given, crowd.family)), CROWD_SIZE)
        ]
        self.locals = PEOPLE.cast[1:] + self.crowd
        self.remarks = [(topic, line) for topic in CHATTER.topics for line in topic.lines]
        random.shuffle(self.remarks)
        self._remarks = cycle(self.remarks)

    async def join(self, ctx: Context, person: Person, password: str | None = None) -> None:
        new = users.NewUser(
            person.handle, person.name, person.bio, password, person.private, person.location, person.verified
        )
        await users.create_user(ctx, OPERATOR, new, None)

    async def follow(self, ctx: Context, follower: Person, others: Iterable[Person]) -> None:
        viewer = await viewer_of(ctx, follower.handle)
        targets = [await look_up_user(ctx, f"@{other.handle}") for other in others if other != follower]
        await asyncio.gather(*(graph.follow(ctx, viewer, target) for target in targets))

    async def say(self, ctx: Context, handle: str, text: str, reply_to: int = 0, shown: Thread | None = None) -> int:
        author = await look_up_user(ctx, f"@{handle}")
        new = posts.NewPost(text, reply_to=str(reply_to) if reply_to else None)
        return (await posts.publish_post(ctx, await viewer_of(ctx, handle), author, new, None)).id

    async def applaud(self, ctx: Context, post: int, fans: int) -> None:
        viewers = [await viewer_of(ctx, fan.handle) for fan in self.random.sample(self.locals, fans)]
        # Those who may not see the post are refused, as anyone would be.
        await asyncio.gather(*(posts.like_post(ctx, viewer, post) for viewer in viewers), return_exceptions=True)

    async def converse(self, ctx: Context, thread: Thread) -> AsyncIterator[int]:
        """Posts one line each time it is advanced, and yields that post."""
        first = last = 0
        for line in thread.lines:
            handle, _, text = line.removeprefix(">").partition(": ")
            last = await self.say(ctx, handle, text, last if line.startswith(">") else first, None if first else thread)
            first = first or last
            yield last
        if thread.reposter:
            await posts.repost_post(ctx, await viewer_of(ctx, thread.reposter), first)

    async def chatter(self, ctx: Context) -> int:
        topic, line = next(self._remarks)
        author = self.random.choice([each for each in self.crowd if each.location.startswith(topic.location)])
        return await self.say(ctx, author.handle, f"{line} {self.random.choice(topic.endings)}")

    async def browse(self, ctx: Context) -> None:
        """Someone reads their feed, and may like something in it."""
        viewer = await viewer_of(ctx, self.random.choice(self.locals).handle)
        page = await latest_page(ctx, viewer, FeedQuery(limit=10))
        if page.entries and self.random.random() < 0.25:
            await posts.like_post(ctx, viewer, self.random.choice(page.entries).post.id)

    async def welcome(self, ctx: Context, post: int) -> None:
        await self.applaud(ctx, post, self.random.randint(2, 6))
        friends = [each for each in PEOPLE.cast if not (each.picture or each.private or each.handle == VISITOR)]
        await self.say(ctx, self.random.choice(friends).handle, self.random.choice(CHATTER.welcomes), post)


async def viewer_of(ctx: Context, handle: str) -> Viewer:
    return await ctx.memo.viewers.one((await look_up_user(ctx, f"@{handle}")).id)
