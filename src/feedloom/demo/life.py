"""What the community does while the demo runs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from feedloom.demo.community import Community, viewer_of
from feedloom.demo.script import THREADS, VISITOR
from feedloom.model.errors import Problem
from feedloom.model.ids import MAX_ID, id_at
from feedloom.reads.posts import posts_of
from feedloom.reads.users import look_up_user
from feedloom.runtime.context import Context


async def carry_on(ctx: Context, community: Community) -> None:
    """Never returns."""
    random = community.random
    upcoming = iter(THREADS.upcoming)
    welcomed = id_at(ctx.clock.now())

    async def converse() -> None:
        if (thread := next(upcoming, None)) is None:
            await community.muse(ctx)
            return
        async for post in community.converse(ctx, thread):
            await community.applaud(ctx, post, random.randint(1, 5))
            await asyncio.sleep(random.uniform(3, 8))

    async def answer_visitor() -> None:
        nonlocal welcomed
        visitor = await look_up_user(ctx, f"@{VISITOR}")
        for entry in (await posts_of(ctx, await viewer_of(ctx, VISITOR), visitor, MAX_ID, 1)).items:
            if entry.id > welcomed and not (entry.reposter or entry.post.reply_to):
                welcomed = entry.id
                await community.welcome(ctx, entry.id)

    async def every(seconds: float, act: Callable[[], Awaitable[object]]) -> None:
        while True:
            await asyncio.sleep(seconds * random.uniform(0.5, 1.5))
            with suppress(Problem):  # the visitor may block anyone, delete a post, or leave
                await act()

    await asyncio.gather(
        every(12, converse),
        every(30, lambda: community.chatter(ctx)),
        every(0.3, lambda: community.browse(ctx)),
        every(3, answer_visitor),
    )
