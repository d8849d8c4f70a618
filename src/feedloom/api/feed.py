"""The home feed. The gateway calls `feed_json` directly when it can, since routing costs more than a page does."""

from functools import lru_cache
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from litestar import Response, Router, get
from litestar.params import FromQuery, QueryParameter
from msgspec import Meta, Struct, ValidationError, convert

from feedloom.api import render, shapes
from feedloom.api.call import LIMIT, Call, Cursor, Limit, json_response
from feedloom.model import limits
from feedloom.model.views import Viewer
from feedloom.reads.feed import FeedPage, poll_feed, scroll_feed
from feedloom.rules.cursors import is_poll, parse_poll, parse_scroll
from feedloom.runtime.context import Context

PATH = "/api/v1/feed"


class FeedQuery(Struct, frozen=True):
    cursor: str | None = None
    limit: Annotated[int, Meta(ge=1, le=limits.PAGE_SIZE)] = LIMIT
    since: str | None = None
    order: Literal["latest"] = "latest"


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
    page = await latest_page(ctx, viewer, query)
    more_fields = b',"sinceCursor":"%b"%b' % (str(page.since).encode(), b',"partial":true' if page.partial else b"")
    return render.listing(await render.posts(ctx, viewer, page.entries), page.next, more_fields)


@get(PATH)
async def get_feed(
    request: Call,
    cursor: Cursor = None,
    limit: Limit = LIMIT,
    since: Annotated[
        str | None, QueryParameter(description="A sinceCursor: asks for what is newer, oldest first")
    ] = None,
    order: FromQuery[Literal["latest"]] = "latest",
) -> Response[shapes.Feed]:
    """The caller's home feed. A bare postId works as a cursor too."""
    return json_response(await feed_json(request.ctx, request.me, FeedQuery(cursor, limit, since, order)))


router = Router("/", tags=["feed"], route_handlers=[get_feed])
