"""The three busiest routes, without Litestar's dispatch, which costs more than they do.

Each is a route there too. A request that does not parse is left to it, so that faults are worded in one place.
"""

import re
from typing import Any

from litestar.types import HTTPScope, Receive
from litestar.utils.scope.state import ScopeState
from msgspec import DecodeError
from msgspec.json import Decoder

from feedloom.actions.posts import NewPost, like_post
from feedloom.api import feed, posts, render
from feedloom.api.call import Call, post_number
from feedloom.model import limits
from feedloom.model.ids import parse_id
from feedloom.reads.callers import Caller
from feedloom.runtime.context import Context

Answer = tuple[int, bytes]

_POSTS = "/api/v1/posts"
_LIKE = re.compile(rf"{_POSTS}/([^/]+)/like")
_decode_post = Decoder(NewPost).decode


async def answer(ctx: Context, caller: Caller, scope: HTTPScope, receive: Receive) -> Answer | None:
    method, path = scope["method"], scope["path"]
    if method == "GET" and path == feed.PATH and (asked := feed.parse_query(scope["query_string"])):
        scope["path_template"] = path
        return 200, await feed.feed_json(ctx, await ctx.memo.viewers.one(caller.as_user().id), asked)
    if method == "POST" and path == _POSTS and (body := await _sized_body(scope, receive)):
        try:
            new = _decode_post(body)
        except DecodeError:
            return None
        scope["path_template"] = path
        return 201, render.unmarked(ctx, await posts.publish(Call(scope), new))
    if method == "POST" and (liked := _LIKE.fullmatch(path)):
        scope["path_template"] = f"{_POSTS}/{{postId}}/like"
        await like_post(ctx, await ctx.memo.viewers.one(caller.as_user().id), post_number(liked[1]))
        return 204, b""
    return None


async def _sized_body(scope: HTTPScope, receive: Receive) -> bytes | None:
    """A body of a stated length within the limit, which is kept for Litestar too.

    Granian takes as long to say that a body has ended as to hand it over, so that is not waited for.
    """
    length = parse_id(dict(scope["headers"]).get(b"content-length", b"").decode("latin-1"))
    if not length or length > limits.BODY_BYTES:
        return None
    body = bytearray()
    more = True
    while more and len(body) < length:
        message: Any = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
    whole = ScopeState.from_scope(scope).body = bytes(body)
    return whole
