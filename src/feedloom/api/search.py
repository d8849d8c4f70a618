"""Search."""

from typing import Annotated

from litestar import Response, Router, get
from litestar.params import FromQuery, QueryParameter

from feedloom.api import render, shapes
from feedloom.api.call import LIMIT, Call, Cursor, Limit, json_response
from feedloom.api.tweets import TweetList, tweet_list
from feedloom.reads import search
from feedloom.reads.search import Order

Text = Annotated[
    str,
    QueryParameter(description='Words, "a phrase", #tag, @mention, from:handle, -word, since:2024-05-01, until:…'),
]


@get("/api/v1/search/posts", tags=["search"])
async def search_posts(
    request: Call, q: Text, order: FromQuery[Order] = "top", cursor: Cursor = None, limit: Limit = LIMIT
) -> Response[shapes.PostList]:
    """`latest` needs every word. `top` ranks those posts, and then the ones that have only some of the words."""
    viewer = request.viewer
    found = await search.search_posts(request.ctx, viewer, q, order, cursor, limit)
    return json_response(render.listing(await render.posts(request.ctx, viewer, found.items), found.cursor))


@get("/api/v1/search/users", tags=["search"])
async def search_users(
    request: Call,
    q: Annotated[str, QueryParameter(description="The start of a handle, or of each word of a name")],
    cursor: Cursor = None,
    limit: Limit = LIMIT,
) -> shapes.UserList:
    """The exact handle first, then accounts that you follow, then those with the most followers."""
    found = await search.search_users(request.ctx, request.viewer, q, cursor, limit)
    return shapes.UserList(items=await request.users(found.items), next_cursor=found.cursor)


@get("/v1/search/tweets", tags=["tweet-style"])
async def search_tweets(
    request: Call, q: Text, order: FromQuery[Order] = "top", cursor: Cursor = None, limit: Limit = LIMIT
) -> TweetList:
    found = await search.search_posts(request.ctx, request.viewer, q, order, cursor, limit)
    return tweet_list(request.ctx, found.items, found.cursor)


router = Router("/", route_handlers=[search_posts, search_users, search_tweets])
