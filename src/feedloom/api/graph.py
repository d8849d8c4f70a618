"""Follows, requests, blocks, mutes, and their lists."""

from litestar import Response, Router, delete, get, post
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import ResponseSpec

from feedloom.actions import graph
from feedloom.api import shapes
from feedloom.api.call import LIMIT, Call, Cursor, Limit, Me, UserName
from feedloom.model.edges import Side
from feedloom.reads.users import users_on
from feedloom.rules.cursors import parse_position


@post("/{user:str}/follow", status_code=204, responses={202: ResponseSpec(None, description="A request was made")})
async def follow(request: Call, user: UserName) -> Response[None]:
    """Following a private account makes a request."""
    follows = await graph.follow(request.ctx, request.me, await request.visible_user(user))
    return Response(None, status_code=204) if follows else Response(b"", status_code=202)  # type: ignore[arg-type]


@delete("/{user:str}/follow")
async def unfollow(request: Call, user: UserName) -> None:
    """Also withdraws a request."""
    await graph.end_follow(request.ctx, request.me.id, (await request.any_user(user)).id)


@delete("/{user:str}/followers/{other:str}")
async def remove_follower(request: Call, user: Me, other: UserName) -> None:
    await graph.end_follow(request.ctx, (await request.any_user(other)).id, (await request.oneself(user)).id)


@post("/{user:str}/follow-requests/{other:str}", status_code=204)
async def approve_request(request: Call, user: Me, other: UserName) -> None:
    await graph.approve_request(request.ctx, await request.oneself(user), (await request.any_user(other)).id)


@delete("/{user:str}/follow-requests/{other:str}")
async def refuse_request(request: Call, user: Me, other: UserName) -> None:
    await graph.refuse_request(request.ctx, await request.oneself(user), (await request.any_user(other)).id)


@post("/{user:str}/block", status_code=204)
async def block(request: Call, user: UserName) -> None:
    """Also ends follows and requests both ways."""
    await graph.block(request.ctx, request.me, (await request.any_user(user)).id)


@delete("/{user:str}/block")
async def unblock(request: Call, user: UserName) -> None:
    await graph.unblock(request.ctx, request.me, (await request.any_user(user)).id)


@post("/{user:str}/mute", status_code=204)
async def mute(request: Call, user: UserName) -> None:
    await graph.mute(request.ctx, request.me, (await request.any_user(user)).id)


@delete("/{user:str}/mute")
async def unmute(request: Call, user: UserName) -> None:
    await graph.unmute(request.ctx, request.me, (await request.any_user(user)).id)


def _listing(name: str, side: Side, public: bool = False) -> HTTPRouteHandler:
    @get(f"/{{user:str}}/{name}", operation_id=f"list_{name.replace('-', '_')}", summary=f"List {name}")
    async def handler(request: Call, user: UserName, cursor: Cursor = None, limit: Limit = LIMIT) -> shapes.UserList:
        viewer = request.viewer if public else await request.oneself(user)
        owner = await request.visible_user(user)
        return await request.user_list(await users_on(request.ctx, viewer, side, owner, parse_position(cursor), limit))

    return handler


router = Router(
    "/api/v1/users",
    tags=["graph"],
    route_handlers=[
        *(follow, unfollow, remove_follower, approve_request, refuse_request, block, unblock, mute, unmute),
        _listing("followers", Side.FOLLOWERS, public=True),
        _listing("following", Side.FOLLOWING, public=True),
        _listing("blocks", Side.BLOCKING),
        _listing("mutes", Side.MUTING),
        _listing("follow-requests", Side.REQUESTERS),
    ],
)
