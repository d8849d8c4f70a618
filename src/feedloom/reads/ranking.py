"""The ranked feed: candidates → features → scores → a kept scroll → pages."""

import asyncio
import secrets
import time
from array import array
from contextlib import suppress

from msgspec import Struct, msgpack

from feedloom.model.errors import Gone, Invalid, Unavailable
from feedloom.model.ranking import FEATURES, Arm, Served
from feedloom.model.views import Entry, Viewer
from feedloom.reads.candidates import candidates_for
from feedloom.reads.features import HISTORIES, PACES
from feedloom.reads.feed import scroll_feed
from feedloom.reads.paging import Stretch, fill
from feedloom.rules.cursors import Scroll, parse_part, parse_scroll
from feedloom.rules.experiments import arm_for
from feedloom.rules.ranking import features_of, pack, rank
from feedloom.rules.visibility import in_feed
from feedloom.runtime.context import Context

KEPT_SECONDS = 45 * 60
RENEWED_AFTER_MS = 15 * 60_000
MOST_OVERDUE = 16
_ROW_BYTES = 4 * len(FEATURES)


class Ranking(Struct, array_like=True, gc=False):
    """A scroll as the cache keeps it. `features` outweighs the rest sevenfold, so it is kept only when needed."""

    name: int
    kept: int
    experiment: str
    arm: Arm
    logged: bool
    explained: bool
    entries: bytes  # 64-bit ids, in order
    features: bytes
    rest: Scroll | None


class TopPage(Struct, frozen=True, gc=False):
    entries: list[Entry]
    next: str | None
    arm: Arm | None  # None when the page is the chronological one instead
    features: bytes = b""  # of the ranked entries, which come first
    partial: bool = False


_decode = msgpack.Decoder(Ranking).decode


async def top_page(ctx: Context, viewer: Viewer, cursor: str | None, limit: int, explain: bool) -> TopPage:
    if not cursor:
        return await _first_page(ctx, viewer, limit, explain)
    if not cursor.startswith("t"):
        return await _unranked_page(ctx, viewer, parse_scroll(cursor), limit)
    name, _, place = cursor[1:].partition(".")
    number, _, rest = place.partition(".")
    offset = parse_part(number)
    ranking = await _recall(ctx, viewer, parse_part(name))
    if explain and not ranking.explained:
        raise Invalid("ask for it from the first page of a scroll on", "explain")
    return await _page(ctx, viewer, ranking, offset, parse_scroll(rest) if rest else None, limit)


async def _first_page(ctx: Context, viewer: Viewer, limit: int, explain: bool) -> TopPage:
    ranker = ctx.ranker
    arm, logged = arm_for(ranker.plan, viewer.id), ranker.sample(ctx.clock.now(), ctx.settings.rank_log_per_hour)
    if ranking := await _rank_in_time(ctx, viewer, arm, logged, explain):
        return await _page(ctx, viewer, ranking, 0, None, limit)
    ctx.stats.rank_fallbacks += 1
    page = await _unranked_page(ctx, viewer, Scroll(), limit)
    if logged:  # an arm answers for its fallbacks too
        _log(ctx, viewer, ranker.plan.experiment, arm, 0, page)
    return page


async def _rank_in_time(ctx: Context, viewer: Viewer, arm: Arm, logged: bool, explain: bool) -> Ranking | None:
    """A late ranking is not cancelled: other requests share its loads, and it warms the caches for the next one."""
    overdue, budget = ctx.ranker.overdue, ctx.settings.rank_budget_ms / 1000
    if len(overdue) >= MOST_OVERDUE:
        return None
    task = asyncio.create_task(_rank(ctx, viewer, arm, logged, explain, time.monotonic() + budget))
    await asyncio.wait([task], timeout=budget)
    if not task.done():
        overdue.add(task)
        task.add_done_callback(overdue.discard)
    return task.result() if task.done() else None


async def _rank(ctx: Context, viewer: Viewer, arm: Arm, logged: bool, explain: bool, deadline: float) -> Ranking | None:
    """Gives up before each costly step once it is late, so that under overload the processor goes to those in time."""
    with suppress(Unavailable, TimeoutError):
        _check(deadline)
        entries, rest = await candidates_for(ctx, viewer, rescuing=not arm.chronological)
        history = (await HISTORIES.many(ctx, [viewer.id]))[viewer.id]
        paces = await PACES.many(ctx, list({entry.sender for entry in entries}))
        marks, now = await ctx.memo.marks.one(viewer.id), ctx.clock.now()
        _check(deadline)
        features = features_of(entries, viewer.id, now, history, paces, marks.liked | marks.reposted)
        order = list(range(len(entries))) if arm.chronological else rank(entries, features, arm.weights)
        ids = array("q", [entries[place].id for place in order]).tobytes()
        rows = pack(features[order]) if logged or explain else b""
        ranking = Ranking(secrets.randbits(62), now, ctx.ranker.plan.experiment, arm, logged, explain, ids, rows, rest)
        await _keep(ctx, viewer, ranking)
        return ranking
    return None


def _check(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError


async def _keep(ctx: Context, viewer: Viewer, ranking: Ranking) -> None:
    await ctx.cache.put({f"scroll1:{viewer.id}:{ranking.name}": msgpack.encode(ranking)}, KEPT_SECONDS)


async def _recall(ctx: Context, viewer: Viewer, name: int) -> Ranking:
    if not (kept := (await ctx.cache.get([f"scroll1:{viewer.id}:{name}"]))[0]):
        raise Gone("this ranked scroll has expired; start again without a cursor", "cursor")
    ranking = _decode(kept)
    if (now := ctx.clock.now()) - ranking.kept > RENEWED_AFTER_MS:
        ranking.kept = now
        await _keep(ctx, viewer, ranking)
    return ranking


async def _page(
    ctx: Context, viewer: Viewer, ranking: Ranking, offset: int, reached: Scroll | None, limit: int
) -> TopPage:
    """The ranked entries that may still be shown, and when those run out the rest of the feed in time order."""
    ids = memoryview(ranking.entries).cast("q")

    async def fetch(start: int, count: int) -> Stretch[tuple[int, Entry]]:
        places = {entry: place for place, entry in enumerate(ids[start : start + count], start)}
        entries = in_feed(viewer, await ctx.memo.entries.many(list(places)))
        shown = {places[each.id] + 1: (places[each.id], each) for each in entries}
        return range(start + 1, start + 1 + len(places)), shown, start + count < len(ids)

    ranked = await fill(fetch, offset, limit)
    entries, partial = [entry for _, entry in ranked.items], False
    cursor = f"t{ranking.name}.{ranked.position}" if ranked.more or ranking.rest else None
    if ranking.rest and len(entries) < limit:
        # The cursor has room for few posts not to be repeated, so those that were ranked stay in the cache.
        known, reached = ranking.rest.reposted, reached or Scroll(ranking.rest.before)
        older = await scroll_feed(
            ctx, viewer, Scroll(reached.before, [*known, *reached.reposted]), limit - len(entries)
        )
        entries, partial, ahead = entries + older.entries, older.partial, older.next
        cursor = f"{cursor}.{Scroll(ahead.before, ahead.reposted[len(known) :])}" if isinstance(ahead, Scroll) else None
    features = b"".join([ranking.features[at * _ROW_BYTES : (at + 1) * _ROW_BYTES] for at, _ in ranked.items])
    page = TopPage(entries, cursor, ranking.arm, features, partial)
    ctx.stats.ranked_pages += 1
    if ranking.logged:
        _log(ctx, viewer, ranking.experiment, ranking.arm, offset, page)
    return page


async def _unranked_page(ctx: Context, viewer: Viewer, scroll: Scroll, limit: int) -> TopPage:
    page = await scroll_feed(ctx, viewer, scroll, limit)
    return TopPage(page.entries, str(page.next) if page.next else None, None, partial=page.partial)


def _log(ctx: Context, viewer: Viewer, experiment: str, arm: Arm, offset: int, page: TopPage) -> None:
    if posts := [entry.post.id for entry in page.entries]:
        served = Served(viewer.id, ctx.clock.now(), experiment, arm.name, offset, posts, page.features)
        ctx.ranker.log(served, ctx.settings.rank_log_per_hour)
