"""The home feed."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from litestar import Response, Router, get
from litestar.params import FromQuery, QueryParameter
from msgspec import Meta, Struct, ValidationError, convert
from msgspec.json import encode

from feedloom.api import render, shapes
from feedloom.api.call import LIMIT, Call, Cursor, Limit, json_response
from feedloom.batching import fall_in
from feedloom.model import limits
from feedloom.model.errors import Invalid
from feedloom.model.ranking import FEATURES
from feedloom.model.views import Viewer
from feedloom.reads.feed import FeedPage, poll_feed, scroll_feed
from feedloom.reads.ranking import TopPage, top_page
from feedloom.rules.cursors import is_poll, parse_poll, parse_scroll
from feedloom.rules.ranking import unpack
from feedloom.runtime.context import Context

PATH = "/api/v1/feed"

Order = Literal["latest", "top"]


class FeedQuery(Struct, frozen=True):
    cursor: str | None = None
    limit: Annotated[int, Meta(ge=1, le=limits.PAGE_SIZE)] = LIMIT
    since: str | None = None
    order: Order = "latest"
    explain: bool = False


@lru_cache(256)
def parse_query(query: bytes) -> FeedQuery | None:
    """None for a query that is at fault; the route then says how."""
    try:
        return convert(dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True)), FeedQuery, strict=False)
    except ValidationError:
        return None


async def latest_page(ctx: Context, viewer: Viewer, query: FeedQuery) -> FeedPage:
    if query.cursor and is_poll(query.cursor):
        page = await poll_feed(ctx, viewer, parse_poll(query.cursor, "cursor"), query.limit)
    elif query.since:
        page = await poll_feed(ctx, viewer, parse_poll(query.since, "since"), query.limit)
    else:
        page = await scroll_feed(ctx, viewer, parse_scroll(query.cursor), query.limit)
    ctx.stats.reads += 1
    ctx.stats.partial_pages += page.partial
    return page


async def feed_json(ctx: Context, viewer: Viewer, query: FeedQuery) -> bytes:
    if query.order == "top":
        return await _top_json(ctx, viewer, query)
    page = await latest_page(ctx, viewer, query)
    await fall_in()
    more_fields = b',"sinceCursor":"%b"%b' % (str(page.since).encode(), b',"partial":true' if page.partial else b"")
    return render.listing(await render.posts(ctx, viewer, page.entries), page.next, more_fields)


async def _top_json(ctx: Context, viewer: Viewer, query: FeedQuery) -> bytes:
    if query.since:
        raise Invalid("goes only with order=latest", "since")
    page = await top_page(ctx, viewer, query.cursor, query.limit, query.explain)
    ctx.stats.reads += 1
    ctx.stats.partial_pages += page.partial
    ranked = page.arm is not None and not page.arm.chronological
    if query.explain and page.arm and ranked:
        items = await _explained(ctx, viewer, page, page.arm.weights)
    else:
        items = await render.posts(ctx, viewer, page.entries)
    more_fields = b',"ranked":%b%b' % (encode(ranked), b',"partial":true' if page.partial else b"")
    return render.listing(items, page.next, more_fields)


async def _explained(ctx: Context, viewer: Viewer, page: TopPage, weights: Sequence[float]) -> bytes:
    items = [await render.posts(ctx, viewer, [entry]) for entry in page.entries]
    for place, terms in enumerate((unpack(page.features) * weights + 0.0).tolist()):  # adding 0.0 turns -0.0 into it
        features = {name: round(term, 5) for name, term in zip(FEATURES, terms, strict=True)}
        explanation = shapes.Explanation(score=round(sum(features.values()), 5), features=features)
        items[place] = b'%b,"explain":%b}' % (items[place][:-1], encode(explanation))
    return b",".join(items)


@get(PATH)
async def get_feed(
    request: Call,
    cursor: Cursor = None,
    limit: Limit = LIMIT,
    since: Annotated[
        str | None, QueryParameter(description="A sinceCursor: asks for what is newer, oldest first")
    ] = None,
    order: FromQuery[Order] = "latest",
    explain: Annotated[bool, QueryParameter(description="With order=top: give each item's score by feature")] = False,
) -> Response[shapes.Feed]:
    """The caller's home feed, newest first or ranked. With order=latest a bare postId works as a cursor too."""
    return json_response(await feed_json(request.ctx, request.me, FeedQuery(cursor, limit, since, order, explain)))


router = Router("/", tags=["feed"], route_handlers=[get_feed])
