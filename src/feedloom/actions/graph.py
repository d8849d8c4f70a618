"""Follows, requests, blocks and mutes."""

from collections.abc import Set

from feedloom.model import limits
from feedloom.model.changes import Link, Unlink
from feedloom.model.edges import Relation
from feedloom.model.errors import Conflict, Invalid, NotFound
from feedloom.model.events import Followed, Unfollowed
from feedloom.model.records import User
from feedloom.model.views import Viewer
from feedloom.runtime.context import Context


async def follow(ctx: Context, viewer: Viewer, target: User) -> bool:
    """Whether the viewer follows now. For a private account there is only a request so far."""
    _check_tie(viewer, target.id, viewer.following, "follow")
    if target.id in viewer.blocking:
        raise Conflict("you block this account; unblock it first", "user")
    if target.private:
        if target.id in viewer.following:  # to write the follow again could undo a removal that is under way
            return True
        await ctx.commit(
            [Link(Relation.REQUEST, viewer.id, target.id, ctx.node.next_id())], Followed(viewer.id, target.id)
        )
        return False
    await _begin_follow(ctx, viewer.id, target.id)
    return True


async def approve_request(ctx: Context, viewer: Viewer, follower: int) -> None:
    if await ctx.store.linked(Relation.REQUEST, follower, [viewer.id]):
        await _begin_follow(ctx, follower, viewer.id)
    elif not await ctx.store.linked(Relation.FOLLOW, follower, [viewer.id]):
        raise NotFound("this user has not asked to follow you", "user")


async def refuse_request(ctx: Context, viewer: Viewer, follower: int) -> None:
    await ctx.commit([Unlink(Relation.REQUEST, follower, viewer.id)])


async def end_follow(ctx: Context, follower: int, target: int) -> None:
    await ctx.commit(_parting(follower, target), Unfollowed(follower, target))


async def block(ctx: Context, viewer: Viewer, target: int) -> None:
    _check_tie(viewer, target, viewer.blocking, "block")
    link = Link(Relation.BLOCK, viewer.id, target, ctx.node.next_id())
    changes = [link, *_parting(viewer.id, target), *_parting(target, viewer.id)]
    await ctx.commit(changes, Unfollowed(viewer.id, target), Unfollowed(target, viewer.id))


async def mute(ctx: Context, viewer: Viewer, target: int) -> None:
    _check_tie(viewer, target, viewer.muting, "mute")
    await ctx.commit([Link(Relation.MUTE, viewer.id, target, ctx.node.next_id())])


async def unblock(ctx: Context, viewer: Viewer, target: int) -> None:
    await ctx.commit([Unlink(Relation.BLOCK, viewer.id, target)])


async def unmute(ctx: Context, viewer: Viewer, target: int) -> None:
    await ctx.commit([Unlink(Relation.MUTE, viewer.id, target)])


async def _begin_follow(ctx: Context, follower: int, target: int) -> None:
    link = Link(Relation.FOLLOW, follower, target, ctx.node.next_id())
    await ctx.commit([Unlink(Relation.REQUEST, follower, target), link], Followed(follower, target))


def _parting(follower: int, target: int) -> list[Link | Unlink]:
    return [Unlink(Relation.FOLLOW, follower, target), Unlink(Relation.REQUEST, follower, target)]


def _check_tie(viewer: Viewer, target: int, ties: Set[int], verb: str) -> None:
    if target == viewer.id:
        raise Invalid(f"you cannot {verb} yourself", "user")
    if len(ties) >= limits.TIES_PER_USER and target not in ties:
        raise Invalid(f"you cannot {verb} more than {limits.TIES_PER_USER:,} accounts", "user")
