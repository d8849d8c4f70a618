"""Posts by id, by author, by liker and by conversation."""

from collections.abc import Callable, Sequence, Set
from functools import partial

from feedloom.model.edges import Relation, Side
from feedloom.model.errors import NotFound
from feedloom.model.records import Kind, Stump, User
from feedloom.model.views import Entry, Viewer
from feedloom.reads.paging import LARGEST_STRETCH, Page, edge_page
from feedloom.rules.visibility import sees, sees_posts_of, welcomes
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records


async def shown_by(
    rule: Callable[[Viewer, Entry], bool], ctx: Context, viewer: Viewer, ids: Sequence[int]
) -> dict[int, Entry]:
    return {entry.id: entry for entry in await ctx.memo.entries.many(ids) if rule(viewer, entry)}


async def find_post(ctx: Context, viewer: Viewer, post: int, field: str = "postId") -> Entry:
    if entry := (await shown_by(sees, ctx, viewer, [post])).get(post):
        return entry
    raise NotFound("no such post", field)


async def marks_on(ctx: Context, viewer: Viewer, entries: Sequence[Entry]) -> tuple[Set[int], Set[int]]:
    """Sets that hold those of the entries' posts that the viewer has liked, and has reposted."""
    marks = await ctx.memo.marks.one(viewer.id)
    if marks.floor and (old := [entry.post.id for entry in entries if entry.post.id <= marks.floor]):
        liked, reposted = [await ctx.store.linked(each, viewer.id, old) for each in (Relation.LIKE, Relation.REPOST)]
        return marks.liked | liked, marks.reposted | reposted
    return marks.liked, marks.reposted


async def posts_of(ctx: Context, viewer: Viewer, author: User, before: int, limit: int) -> Page[Entry]:
    if not sees_posts_of(viewer, author):
        raise NotFound("this account's posts are not open to you", "user")
    return await edge_page(ctx, Side.AUTHORED, author.id, partial(shown_by, sees, ctx, viewer), before, limit)


async def likes_of(ctx: Context, viewer: Viewer, before: int, limit: int) -> Page[Entry]:
    return await edge_page(ctx, Side.LIKED, viewer.id, partial(shown_by, sees, ctx, viewer), before, limit)


async def replies_to(ctx: Context, viewer: Viewer, post: int, after: int, limit: int) -> Page[Entry]:
    """Direct replies, oldest first."""
    parent = (await find_post(ctx, viewer, post)).post.id
    show = partial(shown_by, welcomes, ctx, viewer)
    return await edge_page(ctx, Side.REPLIES, parent, show, after, limit, rising=True)


async def ancestors_of(ctx: Context, viewer: Viewer, post: int, limit: int) -> Page[Entry]:
    """The nearest posts that lead to this one, in reading order. Hidden and deleted ones are stepped over."""
    found: list[Entry] = []
    parent = (await find_post(ctx, viewer, post)).post.reply_to
    for _ in range(LARGEST_STRETCH):
        if not parent or len(found) == limit:
            break
        found += (await shown_by(sees, ctx, viewer, [parent])).values()
        link = await ctx.memo.cards.one(parent) or (await load_records(ctx.store, Kind.STUMP, Stump, [parent]))[0]
        parent = link.reply_to if link else 0
    return Page(found[::-1], found[-1].id if found else post, bool(parent and found))
