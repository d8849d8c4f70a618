"""What the demo's people can do."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from functools import partial
from itertools import chain, cycle, product
from random import Random

from feedloom.actions import graph, media, posts, users
from feedloom.api.feed import FeedQuery, latest_page
from feedloom.demo import pictures
from feedloom.demo.script import CHATTER, PEOPLE, Person, Thread
from feedloom.model.views import Viewer
from feedloom.ports.files import in_one_chunk
from feedloom.reads.callers import Caller
from feedloom.reads.users import look_up_user
from feedloom.runtime.context import Context

CROWD_SIZE = 60
OPERATOR = Caller(True, None)
FRIENDS = [person for person in PEOPLE.cast[1:] if not (person.picture or person.private)]


class Community:
    """Seeded, so every run starts alike. Each act takes the context whose clock is to date it."""

    def __init__(self) -> None:
        self.random = random = Random(7)
        crowd = PEOPLE.crowd
        self.crowd = [
            Person("".join(name).lower(), " ".join(name), random.choice(crowd.locations), random.choice(crowd.bios))
            for name in random.sample(list(product(crowd.given, crowd.family)), CROWD_SIZE)
        ]
        self.locals = PEOPLE.cast[1:] + self.crowd
        remarks = []
        for topic in CHATTER.topics:
            speakers = [each for each in self.crowd if each.location.startswith(topic.countries)]
            turns = cycle(random.sample(speakers, len(speakers)))  # trends count authors, not posts
            remarks += [(turns, line, topic.endings) for line in topic.lines]
        # First all topics at once, then each in turn: what is talked about steadily stops trending.
        self._remarks = chain(random.sample(remarks, len(remarks)), cycle(remarks))
        self._musings = cycle(CHATTER.everyday.lines)

    async def join(self, ctx: Context, person: Person, password: str | None = None) -> None:
        new = users.NewUser(
            person.handle, person.name, person.bio, password, person.private, person.location, person.verified
        )
        await users.create_user(ctx, OPERATOR, new, None)

    async def pose(self, ctx: Context, person: Person) -> None:
        user = (await viewer_of(ctx, person.handle)).id
        draw = partial(pictures.scene_avatar, person.picture) if person.picture else pictures.portrait
        avatar = await _upload(ctx, user, draw, person.handle)
        await users.edit_user(ctx, OPERATOR, user, users.UserEdit(avatar_media_id=avatar))

    async def follow(self, ctx: Context, follower: Person, others: Iterable[Person]) -> None:
        viewer = await viewer_of(ctx, follower.handle)
        targets = [await look_up_user(ctx, f"@{other.handle}") for other in others if other != follower]
        await asyncio.gather(*(graph.follow(ctx, viewer, target) for target in targets))

    async def applaud(self, ctx: Context, post: int, fans: int) -> None:
        viewers = [await viewer_of(ctx, fan.handle) for fan in self.random.sample(self.locals, fans)]
        # Those who may not see the post are refused, as anyone would be.
        await asyncio.gather(*(posts.like_post(ctx, viewer, post) for viewer in viewers), return_exceptions=True)

    async def converse(self, ctx: Context, thread: Thread) -> AsyncIterator[int]:
        """Posts one line each time it is advanced, and yields that post."""
        handle, _, text = thread.lines[0].partition(": ")
        yield (first := (last := await _say(ctx, handle, text, scenes=list(thread.pictures.items()))))
        for line in thread.lines[1:]:
            handle, _, text = line.removeprefix(">").partition(": ")
            yield (last := await _say(ctx, handle, text, last if line.startswith(">") else first))
        if thread.reposter:
            await posts.repost_post(ctx, await viewer_of(ctx, thread.reposter), first)

    async def chatter(self, ctx: Context) -> int:
        turns, line, endings = next(self._remarks)
        return await _say(ctx, next(turns).handle, f"{line} {self.random.choice(endings)}")

    async def muse(self, ctx: Context) -> None:
        text = f"{next(self._musings)} {self.random.choice(CHATTER.everyday.endings)}"
        await _say(ctx, self.random.choice(FRIENDS).handle, text)

    async def browse(self, ctx: Context) -> None:
        """Someone reads their feed, and may like or repost something in it."""
        viewer = await viewer_of(ctx, self.random.choice(self.locals).handle)
        page = await latest_page(ctx, viewer, FeedQuery(limit=10))
        if page.entries and (mood := self.random.random()) < 0.25:
            act = posts.repost_post if mood < 0.02 else posts.like_post
            await act(ctx, viewer, self.random.choice(page.entries).post.id)

    async def welcome(self, ctx: Context, post: int) -> None:
        await self.applaud(ctx, post, self.random.randint(2, 6))
        await _say(ctx, self.random.choice(FRIENDS).handle, self.random.choice(CHATTER.welcomes), post)


async def viewer_of(ctx: Context, handle: str) -> Viewer:
    return await ctx.memo.viewers.one((await look_up_user(ctx, f"@{handle}")).id)


async def _say(ctx: Context, handle: str, text: str, reply_to: int = 0, scenes: Sequence[tuple[str, str]] = ()) -> int:
    author = await look_up_user(ctx, f"@{handle}")
    uploads = (_upload(ctx, author.id, partial(pictures.scene, name), text, alt) for name, alt in scenes)
    new = posts.NewPost(text, str(reply_to) if reply_to else None, media_ids=list(await asyncio.gather(*uploads)))
    return (await posts.publish_post(ctx, author, new, None)).id


async def _upload(ctx: Context, owner: int, draw: Callable[[Random], bytes], seed: str, alt: str = "") -> str:
    content = await asyncio.to_thread(draw, Random(seed))
    begun = await media.begin_upload(ctx, owner, media.NewMedia("image/jpeg", len(content), alt), None)
    await ctx.files.write(begun.upload, in_one_chunk(content))
    return str((await media.complete_upload(ctx, owner, str(begun.id))).id)
