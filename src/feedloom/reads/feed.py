"""The home feed in time order: sources → merge → load → visibility → page."""

from collections.abc import Iterator

from msgspec import Struct

from feedloom.model.ids import MAX_ID
from feedloom.model.views import Entry, Viewer
from feedloom.reads.paging import Stretch, fill
from feedloom.reads.posts import hydrate
from feedloom.reads.sources import supply_for
from feedloom.rules import merge
from feedloom.rules.cursors import REMEMBERED, Poll, Scroll
from feedloom.rules.visibility import belongs_in_feed
from feedloom.runtime.context import Context


class FeedPage(Struct, frozen=True, gc=False):
    entries: list[Entry]
    next: Scroll | Poll | None
    since: Poll
    partial: bool


async def scroll_feed(ctx: Context, viewer: Viewer, scroll: Scroll, limit: int) -> FeedPage:
    horizon = ctx.horizon  # taken before the sources are, which are then complete up to it
    supply = await supply_for(ctx, viewer)
    reposted = dict.fromkeys(scroll.reposted)

    def shown(entries: list[Entry]) -> Iterator[tuple[int, Entry]]:
        """Lazy, so that only a repost that makes the page is remembered."""
        for entry in entries:
            if entry.post.id not in reposted and belongs_in_feed(viewer, entry):
                if entry.reposter is not None:
                    reposted[entry.post.id] = None
                yield entry.id, entry

    async def fetch(before: int, count: int) -> Stretch[Entry]:
        ids, more = await supply.older(ctx, before, count)
        return ids, shown(await hydrate(ctx, ids)), more

    page = await fill(fetch, scroll.before, limit)
    partial = supply.only is not None
    settled = min(horizon, page.position if partial else scroll.before)
    known = [entry.id for entry in page.items if entry.id > settled]
    if page.position > settled:  # what lies below this page is for its next one to show, not for a poll
        known += (merge.newest(supply.windows, page.position, REMEMBERED - len(known[:REMEMBERED])) or ([], False))[0]
    since = Poll(settled, settled, known)
    return FeedPage(page.items, Scroll(page.position, list(reposted)) if page.more else None, since, partial)


async def poll_feed(ctx: Context, viewer: Viewer, poll: Poll, limit: int) -> FeedPage:
    """What is new since a cursor, oldest first."""
    horizon = ctx.horizon
    supply = await supply_for(ctx, viewer)
    known = set(poll.shown)

    async def fetch(after: int, count: int) -> Stretch[Entry]:
        ids, more = await supply.newer(ctx, after, count)
        entries = await hydrate(ctx, [each for each in ids if each not in known])
        return ids, [(entry.id, entry) for entry in entries if belongs_in_feed(viewer, entry)], more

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
