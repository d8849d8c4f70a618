"""Pushing posts into timelines, and taking deleted ones out.

An audience that fits one page is served at once. A larger one goes through two queues of its own, which cut it into
pages and deliver them, so that it holds up no one else.
"""

import asyncio
from collections.abc import Collection

from feedloom.model.changes import Change, Link, Unlink
from feedloom.model.edges import REGISTRY, Relation, Side
from feedloom.model.events import (
    AudienceDue,
    Event,
    Followed,
    Imported,
    PageDue,
    PostDeleted,
    PostPublished,
    Unfollowed,
)
from feedloom.rules.fanout import PAGE, should_pull
from feedloom.runtime.context import Consumer, Context
from feedloom.runtime.loading import edge_pages

PAGES_AT_ONCE = 25
READS_AT_ONCE = 8


async def fan_out(ctx: Context, events: list[Event]) -> None:
    posts = [event for event in events if isinstance(event, PostPublished | PostDeleted)]
    users = {event.user for event in posts}
    users |= {event.target for event in events if isinstance(event, Followed | Unfollowed)}
    users |= {user for event in events if isinstance(event, Imported) for user in event.followed}
    pushed = await _pushed_among(ctx, users)

    due = [
        AudienceDue(event.user, event.post, isinstance(event, PostDeleted), born=event.born)
        for event in posts
        if pushed.get(event.user)
    ]
    await ctx.publish(*[each for each in due if pushed[each.user] > PAGE])
    small = [each for each in due if pushed[each.user] <= PAGE]
    pages: list[PageDue] = []
    for start in range(0, len(small), READS_AT_ONCE):
        for found in await asyncio.gather(*(_pages_of(ctx, each) for each in small[start : start + READS_AT_ONCE])):
            pages += found
        if sum(len(page.readers) for page in pages) >= PAGES_AT_ONCE * PAGE:
            await deliver_pages(ctx, pages)
            pages.clear()
    await deliver_pages(ctx, pages)


async def _pushed_among(ctx: Context, users: Collection[int]) -> dict[int, int]:
    """Move users across the celebrity threshold as needed. Returns the follower counts of those who are pushed.

    Asks the store, not a cache: skipping a post on old news of being pulled would leave a hole.
    """
    (counts,) = await ctx.store.counts([Side.FOLLOWERS], list(users))
    pulled = await ctx.store.linked(Relation.PULLED, REGISTRY, list(users))
    pushed: dict[int, int] = {}
    changes: list[Change] = []
    for user, followers in zip(users, counts, strict=True):
        if should_pull(followers, ctx.settings.celebrity_threshold, user in pulled):
            if user not in pulled:
                changes.append(Link(Relation.PULLED, REGISTRY, user, ctx.node.next_id()))
            continue
        pushed[user] = followers
        if user in pulled:
            changes += [Unlink(Relation.PULLED, REGISTRY, user), Unlink(Relation.DEMOTED, REGISTRY, user)]
            changes.append(Link(Relation.DEMOTED, REGISTRY, user, ctx.node.next_id()))
    await ctx.commit(changes)
    return pushed


async def _pages_of(ctx: Context, due: AudienceDue) -> list[PageDue]:
    return [_page(due, edges) async for edges in edge_pages(ctx.store, Side.FOLLOWERS, due.user)]


def _page(due: AudienceDue, edges: list[tuple[int, int]]) -> PageDue:
    return PageDue(due.post, [follower for _, follower in edges], due.remove, born=due.born)


async def cut_audiences(ctx: Context, events: list[Event]) -> None:
    pages: list[PageDue] = []
    for due in events:
        assert isinstance(due, AudienceDue)
        async for edges in edge_pages(ctx.store, Side.FOLLOWERS, due.user):
            pages.append(_page(due, edges))
            if len(pages) == PAGES_AT_ONCE:
                await ctx.publish(*pages)
                pages.clear()
    await ctx.publish(*pages)


async def deliver_pages(ctx: Context, events: Collection[Event]) -> None:
    pages = [page for page in events if isinstance(page, PageDue)]
    added = await ctx.cache.deliver([(page.post, page.readers) for page in pages if not page.remove])
    ctx.stats.deliveries += added
    await ctx.cache.withdraw([(page.post, page.readers) for page in pages if page.remove])


FANOUT = Consumer(
    "fanout", (PostPublished, PostDeleted, Followed, Unfollowed, Imported), fan_out, pause=0.02, feeds_depend_on_it=True
)
AUDIENCES = Consumer("audiences", (AudienceDue,), cut_audiences, batch=10, pause=0, feeds_depend_on_it=True)
PAGES = Consumer("pages", (PageDue,), deliver_pages, batch=2 * PAGES_AT_ONCE, pause=0, feeds_depend_on_it=True)
