"""The first stage of the ranked feed: which entries get scored."""

from collections import Counter

from feedloom.model.edges import Side
from feedloom.model.errors import Unavailable
from feedloom.model.views import Entry, Viewer
from feedloom.reads.feed import scroll_feed
from feedloom.reads.posts import shown_by
from feedloom.rules.cursors import Scroll
from feedloom.rules.visibility import belongs_in_feed
from feedloom.runtime.context import Context

NEWEST = 500
LOUD = 20  # an account with more of the newest than this crowds out others
RESCUED = 100


async def candidates_for(ctx: Context, viewer: Viewer, rescuing: bool) -> tuple[list[Entry], Scroll | None]:
    """The candidates, newest first, and the scroll through all the rest of the feed."""
    page = await scroll_feed(ctx, viewer, Scroll(), NEWEST)
    if page.partial:
        raise Unavailable("the timeline is still to be rebuilt")
    if not isinstance(page.next, Scroll):
        return page.entries, None
    rescued = await _crowded_out(ctx, viewer, page.entries, page.next.before) if rescuing else []
    return page.entries + rescued, Scroll(page.next.before, [*page.next.reposted, *(each.post.id for each in rescued)])


async def _crowded_out(ctx: Context, viewer: Viewer, newest: list[Entry], before: int) -> list[Entry]:
    """Older entries from the quieter accounts, which would be among the newest if the loud ones sent less.

    This asks the store, so it is done only when the loud ones' surplus is most of the newest.
    """
    sent = Counter(entry.sender for entry in newest)
    surplus = {sender: count - LOUD for sender, count in sent.items() if count > LOUD}
    if sum(surplus.values()) <= NEWEST // 2 or not (quiet := viewer.following - surplus.keys() - viewer.shunned):
        return []
    edges = await ctx.store.edges(Side.AUTHORED, list(quiet), RESCUED, before)
    seen = {entry.post.id for entry in newest}
    rescued: dict[int, Entry] = {}
    for entry in (await shown_by(belongs_in_feed, ctx, viewer, [at for at, _ in edges])).values():
        if entry.post.id not in seen:
            rescued.setdefault(entry.post.id, entry)
    return list(rescued.values())
