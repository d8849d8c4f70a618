"""The home feed in time order: sources → merge → load → visibility → page."""

from __future__ import annotations  # or those of the inner functions are worked out anew for every page

from msgspec import Struct

from feedloom.model.ids import MAX_ID
from feedloom.model.views import Entry, Viewer
from feedloom.reads.paging import Page, Stretch, fill
from feedloom.reads.sources import Supply, supply_for
from feedloom.rules import merge
from feedloom.rules.cursors import REMEMBERED, Poll, Scroll
from feedloom.rules.visibility import in_feed
from feedloom.runtime.context import Context


class FeedPage(Struct, frozen=True, gc=False):
    entries: list[Entry]
    next: Scroll | Poll | None
    since: Poll
    partial: bool


async def scroll_feed(ctx: Context, viewer: Viewer, scroll: Scroll, limit: int) -> FeedPage:
    horizon = ctx.horizon  # taken before the sources are, which are then complete up to it
    supply = await supply_for(ctx, viewer)
    reposted = dict.fromkeys(scroll.reposted, MAX_ID)

    async def fetch(before: int, count: int) -> Stretch[Entry]:
        ids, more = await supply.older(ctx, before, count)
        return ids, _unrepeated(in_feed(viewer, await ctx.memo.entries.many(ids)), reposted), more

    page = await fill(fetch, scroll.before, limit)
    partial = supply.only is not None
    settled = min(horizon, page.position if partial else scroll.before)
    since = Poll(settled, settled, _unsettled(page, supply, settled))
    passed = [post for post, at in reposted.items() if at >= page.position] if reposted else ()
    return FeedPage(page.items, Scroll(page.position, passed) if page.more else None, since, partial)


def _unrepeated(entries: list[Entry], reposted: dict[int, int]) -> dict[int, Entry]:
    """`reposted` has the posts that have come as reposts, each with its place."""
    shown = {}
    for entry in entries:
        original = entry.original
        if not reposted or (original or entry).id not in reposted:
            shown[entry.id] = entry
            if original:
                reposted[original.id] = entry.id
    return shown


def _unsettled(page: Page[Entry], supply: Supply, settled: int) -> list[int]:
    """What a poll need not bring: the page's own entries, and those below it, which are for the next page to show."""
    if not page.items or page.items[0].id <= settled:
        return []
    ids = [entry.id for entry in page.items if entry.id > settled]
    room = REMEMBERED - len(ids)
    if page.position > settled and room > 0 and (below := merge.newest(supply.windows, page.position, room)):
        ids += below[0]
    return ids[:REMEMBERED]


async def poll_feed(ctx: Context, viewer: Viewer, poll: Poll, limit: int) -> FeedPage:
    """What is new since a cursor, oldest first."""
    horizon = ctx.horizon
    supply = await supply_for(ctx, viewer)
    known = set(poll.shown)

    async def fetch(after: int, count: int) -> Stretch[Entry]:
        ids, more = await supply.newer(ctx, after, count)
        entries = await ctx.memo.entries.many([each for each in ids if each not in known])
        return ids, {entry.id: entry for entry in in_feed(viewer, entries)}, more

    page = await fill(fetch, poll.after, limit)
    partial = supply.only is not None
    settled = poll.settled
    if poll.after == settled and not partial:
        settled = max(settled, min(horizon, page.position if page.more else MAX_ID))
    shown = [*poll.shown, *(entry.id for entry in page.items)]
    following = Poll(settled, page.position, shown) if page.more else None
    # A cursor that started over without all that was shown would bring the same page until the horizon moved.
    onward = following if sum(entry > settled for entry in shown) > REMEMBERED else None
    return FeedPage(page.items, following, onward or Poll(settled, settled, shown), partial)
