"""Searching posts and users. The index only nominates: a record is shown as it is now, if it still matches."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Literal

from feedloom.model.errors import Unavailable
from feedloom.model.ids import MAX_ID, id_at, ms_of
from feedloom.model.search import Document, Match, Span
from feedloom.model.views import Entry, Profile, Viewer
from feedloom.reads.paging import Stretch, fill
from feedloom.reads.posts import shown_by
from feedloom.reads.results import Found, Pool, Walk
from feedloom.rules import relevance
from feedloom.rules.cursors import parse_position
from feedloom.rules.documents import matches, post_document, user_document
from feedloom.rules.query import Query, parse_query, scored_stems, tiers, user_match
from feedloom.rules.validation import HANDLE
from feedloom.rules.visibility import sees_profile, welcomes
from feedloom.runtime.context import Context

Order = Literal["top", "latest"]

POOL_BEST, POOL_NEWEST, POOL_KNOWN = 200, 50, 500


async def search_posts(
    ctx: Context, viewer: Viewer, text: str, order: Order, cursor: str | None, limit: int
) -> Found[Entry]:
    query = parse_query(text)
    _check_index(ctx)
    handles = [handle for handle in query.authors + query.excluded_authors if HANDLE.fullmatch(handle)]
    authors = {handle: user for handle, user in zip(handles, await ctx.memo.handles.many(handles), strict=True) if user}
    wanted, span = tiers(query, authors), Span(_id_from(query.since, 0), _id_from(query.until, MAX_ID))
    if not wanted:
        return Found([], None)
    if order == "latest":
        return await _latest(ctx, viewer, wanted[0], span, parse_position(cursor), limit)

    async def show(ids: Sequence[int]) -> dict[int, Entry]:
        return {entry.id: entry for entry, _ in await _matching(ctx, viewer, Match(some=tuple(wanted)), ids)}

    async def rank(number: int, span: Span, fuller: Sequence[int]) -> Pool:
        return await _rank(ctx, viewer, query, wanted[: number + 1], span, fuller)

    return await Walk(ctx, "posts", f"{viewer.id} posts {text}", wanted, span, rank, show).page(cursor, limit)


async def _latest(ctx: Context, viewer: Viewer, match: Match, span: Span, before: int, limit: int) -> Found[Entry]:
    async def fetch(before: int, count: int) -> Stretch[Entry]:
        ids = await ctx.search.newest("posts", match, Span(span.start, min(span.end, before)), count + 1)
        shown = await _matching(ctx, viewer, match, ids[:count])
        return ids[:count], {entry.id: entry for entry, _ in shown}, len(ids) > count

    page = await fill(fetch, before, limit)
    return Found(page.items, str(page.position) if page.more else None)


async def _rank(
    ctx: Context, viewer: Viewer, query: Query, wanted: Sequence[Match], span: Span, fuller: Sequence[int]
) -> Pool:
    """The pool for the last of `wanted`. The best of the fuller matches take part, to say what the query is about."""
    stems, match = scored_stems(query), wanted[-1]
    ids = await (ctx.search.best if stems else ctx.search.newest)("posts", match, span, POOL_BEST)
    if not ids:
        return Pool([], whole=True)
    whole = len(ids) < POOL_BEST
    if stems and not whole:
        ids = list({*ids, *await ctx.search.newest("posts", match, span, POOL_NEWEST)})
    total, counts = await ctx.search.frequencies("posts", stems) if stems else (0, [])
    rarities = {stem: relevance.rarity(total, count) for stem, count in zip(stems, counts, strict=True)}
    leaders = await _matching(ctx, viewer, wanted[0], fuller[: relevance.LEADERS])
    found = leaders + await _matching(ctx, viewer, match, ids)
    totals = await ctx.memo.totals.many([entry.author.id for entry, _ in found])
    now = min(ms_of(span.end), ctx.clock.now())
    candidates = [
        relevance.candidate(viewer, entry, document, numbers.followers, now, leads=number < len(leaders))
        for number, ((entry, document), numbers) in enumerate(zip(found, totals, strict=True))
    ]
    return Pool(relevance.rank(candidates, rarities)[len(leaders) :], whole)


async def _matching(ctx: Context, viewer: Viewer, match: Match, ids: Sequence[int]) -> list[tuple[Entry, Document]]:
    found = []
    for start in range(0, len(ids), 50):
        for entry in (await shown_by(welcomes, ctx, viewer, ids[start : start + 50])).values():
            if matches(match, document := post_document(entry.id, entry.author.id, entry.post.text)):
                found.append((entry, document))
        await asyncio.sleep(0)
    return found


async def search_users(ctx: Context, viewer: Viewer, text: str, cursor: str | None, limit: int) -> Found[Profile]:
    """The exact handle, then accounts that the viewer follows, then those with the most followers."""
    match, handle = user_match(text), text.strip().removeprefix("@").lower()
    _check_index(ctx)
    if match is None:
        return Found([], None)

    async def show(ids: Sequence[int]) -> dict[int, Profile]:
        return {
            user.id: user
            for user in await ctx.memo.profiles.many(ids)
            if user and sees_profile(viewer, user) and user.id not in viewer.blocking
            if matches(match, user_document(user.id, user.handle, user.name))
        }

    async def rank(_: int, span: Span, __: Sequence[int]) -> Pool:
        ids = set(await ctx.search.best("users", match, span, POOL_BEST))
        if not (whole := len(ids) < POOL_BEST):  # the index does not know who matters to this viewer
            ids.update(islice(viewer.following, POOL_KNOWN), islice((await ctx.memo.celebrities()).pulled, POOL_KNOWN))
        if HANDLE.fullmatch(handle) and (exact := await ctx.memo.handles.one(handle)):
            ids.add(exact)
        users = list((await show(list(ids))).values())
        keys = [
            (user.handle.lower() == handle, user.id in viewer.following, totals.followers, user.verified, -user.id)
            for user, totals in zip(users, await ctx.memo.totals.many([user.id for user in users]), strict=True)
        ]
        return Pool([-key[-1] for key in sorted(keys, reverse=True)], whole)

    return await Walk(ctx, "users", f"{viewer.id} users {text}", [match], Span(), rank, show).page(cursor, limit)


def _check_index(ctx: Context) -> None:
    if not ctx.search_is_here:
        raise Unavailable(
            "the search index is another server's. Give every server the same FEEDLOOM_SEARCH_URL, or move the "
            "embedded index here with `feedloom rebuild search`"
        )


def _id_from(moment: datetime | None, default: int) -> int:
    return min(max(id_at(round(moment.timestamp() * 1000)), 0), MAX_ID) if moment else default
