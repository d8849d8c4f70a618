"""Compares what is served with what the store alone says."""

import asyncio
from collections.abc import Sequence

from feedloom.model import limits
from feedloom.model.edges import Side
from feedloom.model.ids import MAX_ID, id_at
from feedloom.model.records import Kind
from feedloom.model.views import Entry, Profile
from feedloom.ports.store import COMMIT_MS
from feedloom.reads.feed import scroll_feed
from feedloom.rules.cursors import Scroll
from feedloom.rules.visibility import belongs_in_feed
from feedloom.runtime.context import Context
from feedloom.runtime.loading import edge_pages, load_cards, load_records, load_viewer

POSTS_COUNTED = 20
ATTEMPTS = 3


async def differences(ctx: Context, user: int, feed_groups: Sequence[str]) -> list[str]:
    """What is wrong with a user's feed and counts. Writes in mid-check are waited out, and late posts left out."""
    found: list[str] = []
    for attempt in range(ATTEMPTS):
        await asyncio.sleep(attempt * 0.3)
        oldest = (await ctx.log.backlog(feed_groups)).oldest
        settled = id_at(oldest - COMMIT_MS) if oldest else MAX_ID
        await ctx.cache.sync()
        if not (found := await _in_feed(ctx, user, settled) + await _in_counts(ctx, user)):
            break
    return found


async def _in_feed(ctx: Context, user: int, settled: int) -> list[str]:
    """Goes twice as deep as a timeline does."""
    viewer = await load_viewer(ctx.store, user)
    edges = await ctx.store.edges(Side.AUTHORED, [user, *viewer.following], 2 * ctx.settings.timeline_size, settled)
    entries = await _stored_entries(ctx, [at for at, _ in edges])
    expected = _first_showings([entry for entry in entries if belongs_in_feed(viewer, entry)])

    served: list[Entry] = []
    scroll: object = Scroll(settled)
    while edges and isinstance(scroll, Scroll) and scroll.before > edges[-1][0]:
        page = await scroll_feed(ctx, await ctx.memo.viewers.one(user), scroll, limits.PAGE_SIZE)
        served += [entry for entry in page.entries if entry.id >= edges[-1][0]]
        scroll = page.next
    actual = _first_showings(served)
    return (
        [f"the feed lacks {entry}" for entry in expected.keys() - actual.keys()]
        + [f"the feed should not hold {entry}" for entry in actual.keys() - expected.keys()]
        + [f"{entry} is out of date" for entry in actual if expected.get(entry, actual[entry]) != actual[entry]]
        + (["the feed is out of order"] if list(actual) != sorted(actual, reverse=True) else [])
    )


async def _stored_entries(ctx: Context, ids: list[int]) -> list[Entry]:
    """Does not share the served path's loading, which is among the things being checked."""
    cards = {card.id: card for card in await load_cards(ctx.store, ids) if card}
    originals = await load_cards(ctx.store, [card.repost_of for card in cards.values() if card.repost_of])
    posts = cards | {card.id: card for card in originals if card}
    authors = await load_records(ctx.store, Kind.USER, Profile, list({card.author for card in posts.values()}))
    users = {profile.id: profile for profile in authors if profile}
    return [
        Entry(card.id, post, users[post.author], users[card.author] if card.repost_of else None)
        for card in cards.values()
        if (post := posts.get(card.repost_of or card.id)) and post.author in users and card.author in users
    ]


def _first_showings(entries: list[Entry]) -> dict[int, object]:
    """A scroll may show a post again once it has forgotten it, so only the first showing is compared."""
    first = {entry.post.id: entry for entry in reversed(entries)}
    return {
        each.id: (each.post.text, each.post.likes, each.post.reposts, each.post.replies, each.author.name)
        for each in entries
        if first[each.post.id] is each
    }


async def _in_counts(ctx: Context, user: int) -> list[str]:
    async def edges(side: Side, node: int) -> int:
        return sum([len(page) async for page in edge_pages(ctx.store, side, node)])

    totals = await ctx.memo.totals.one(user)
    pairs = {
        "followerCount": (totals.followers, await edges(Side.FOLLOWERS, user)),
        "followingCount": (totals.following, await edges(Side.FOLLOWING, user)),
        "postCount": (totals.posts, await edges(Side.AUTHORED, user) - await edges(Side.REPOSTED, user)),
    }
    latest = [at for at, _ in await ctx.store.edges(Side.AUTHORED, [user], POSTS_COUNTED)]
    for card in filter(None, await ctx.memo.cards.many(latest)):
        pairs[f"likeCount of {card.id}"] = card.likes, await edges(Side.LIKERS, card.id)
        pairs[f"repostCount of {card.id}"] = card.reposts, await edges(Side.REPOSTERS, card.id)
        pairs[f"replyCount of {card.id}"] = card.replies, await edges(Side.REPLIES, card.id)
    return [f"{name} is {served}, not {true}" for name, (served, true) in pairs.items() if served != true]
