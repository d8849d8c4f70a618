"""Pushing posts into timelines, and taking deleted ones out.

An audience that fits one page is served at once. A larger one goes through two queues of its own, which cut it into
pages and deliver them, so that it holds up no one else.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection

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

PAGES_AT_ONCE = 50


async def fan_out(ctx: Context, events: list[Event]) -> None:
    dues = [
        AudienceDue(event.user, event.post, isinstance(event, PostDeleted), born=event.born)
        for event in events
        if isinstance(event, PostPublished | PostDeleted)
    ]
    users = {due.user for due in dues}
    users |= {event.target for event in events if isinstance(event, Followed | Unfollowed)}
    users |= {user for event in events if isinstance(event, Imported) for user in event.followed}
    pushed = await _pushed_among(ctx, users)

    await ctx.publish(*[due for due in dues if pushed.get(due.user, 0) > PAGE])
    async for pages in _pages_of(ctx, [due for due in dues if 0 < pushed.get(due.user, 0) <= PAGE]):
        await deliver_pages(ctx, pages)


async def cut_audiences(ctx: Context, events: list[Event]) -> None:
    async for pages in _pages_of(ctx, [event for event in events if isinstance(event, AudienceDue)]):
        await ctx.publish(*pages)


async def deliver_pages(ctx: Context, events: Collection[Event]) -> None:
    pages = [page for page in events if isinstance(page, PageDue)]
    added = await ctx.cache.deliver([(page.post, page.readers) for page in pages if not page.remove])
    ctx.stats.deliveries += added
    await ctx.cache.withdraw([(page.post, page.readers) for page in pages if page.remove])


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


async def _pages_of(ctx: Context, dues: list[AudienceDue]) -> AsyncIterator[list[PageDue]]:
    """In lots of bounded size."""
    by_author = defaultdict[int, list[AudienceDue]](list)
    for due in dues:
        by_author[due.user].append(due)
    pages: list[PageDue] = []
    readers = 0
    async for author, followers in ctx.store.far_ends(Side.FOLLOWERS, list(by_author)):
        for due in by_author[author]:
            pages += _cut(due, followers)
            readers += len(followers)
            if readers >= PAGES_AT_ONCE * PAGE:
                yield pages
                pages, readers = [], 0
    if pages:
        yield pages


def _cut(due: AudienceDue, followers: list[int]) -> list[PageDue]:
    starts = range(0, len(followers), PAGE)
    return [PageDue(due.post, followers[start : start + PAGE], due.remove, born=due.born) for start in starts]


FANOUT = Consumer(
    "fanout", (PostPublished, PostDeleted, Followed, Unfollowed, Imported), fan_out, pause=0.02, feeds_depend_on_it=True
)
AUDIENCES = Consumer("audiences", (AudienceDue,), cut_audiences, batch=50, pause=0, feeds_depend_on_it=True)
# On a cluster a batch costs a command for every hash tag, however little it holds.
PAGES = Consumer("pages", (PageDue,), deliver_pages, batch=250, pause=0.02, feeds_depend_on_it=True)
