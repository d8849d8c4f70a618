"""Removes what hangs on a deleted post or an erased account, and what a race let in just after."""

import asyncio
from collections.abc import Sequence

from feedloom.actions.graph import end_follow
from feedloom.actions.posts import remove_post
from feedloom.actions.tokens import revoke_tokens
from feedloom.model.changes import Unlink
from feedloom.model.edges import Relation, Side
from feedloom.model.events import Event, Followed, Liked, PostDeleted, PostPublished, TidyingDue, Unfollowed, UserErased
from feedloom.model.records import Kind
from feedloom.runtime.context import Consumer, Context
from feedloom.runtime.loading import blocked_either_way, existing

STEP = 500

_TIES_OF_A_USER = (
    *(Side.FOLLOWING, Side.FOLLOWERS, Side.REQUESTED, Side.REQUESTERS),
    *(Side.BLOCKING, Side.BLOCKERS, Side.MUTING, Side.MUTERS, Side.LIKED),
)


async def tidy(ctx: Context, events: list[Event]) -> None:
    """Large jobs go a step at a time, and queue themselves again behind the rest."""
    await _undo_latecomers(ctx, [event for event in events if isinstance(event, Followed | Liked | PostPublished)])
    for event in events:
        if isinstance(event, PostDeleted | TidyingDue):
            if not await _step(ctx, event.post, Side.REPOSTERS, (Side.LIKERS, Side.REPLIES)):
                await ctx.publish(TidyingDue(event.post))
        elif isinstance(event, UserErased):
            await revoke_tokens(ctx, event.user)
            if not await _step(ctx, event.user, Side.AUTHORED, _TIES_OF_A_USER):
                await ctx.publish(UserErased(event.user))


async def _step(ctx: Context, node: int, posts: Side, ties: Sequence[Side]) -> bool:
    """Remove some of a node's posts and ties, and tell whether that was all of them."""
    doomed = await ctx.store.edges(posts, [node], STEP)
    await asyncio.gather(*(remove_post(ctx, post) for post, _ in doomed))
    done = len(doomed) < STEP
    for side in ties:
        ends = [side.ends(node, other) for _, other in await ctx.store.edges(side, [node], STEP)]
        partings = [Unfollowed(*each) for each in ends if side is Side.FOLLOWING]
        await ctx.commit([Unlink(side.relation, *each) for each in ends], *partings)
        done &= len(ends) < STEP
    return done


async def _undo_latecomers(ctx: Context, acts: Sequence[Followed | Liked | PostPublished]) -> None:
    """An act is checked before it is committed, and a delete, an erasure or a block can come in between."""
    users = {act.user for act in acts} | {act.target for act in acts if isinstance(act, Followed)}
    posts = {act.post if isinstance(act, Liked) else act.repost_of for act in acts if not isinstance(act, Followed)}
    there = await existing(ctx.store, Kind.USER, users) | await existing(ctx.store, Kind.POST, posts)
    gone = (users | posts) - there - {0}
    for act in acts:
        if isinstance(act, Followed):
            if act.user in gone or act.target in gone or await blocked_either_way(ctx.store, act.user, act.target):
                await end_follow(ctx, act.user, act.target)
        elif isinstance(act, Liked):
            if act.user in gone or act.post in gone:
                await ctx.commit([Unlink(Relation.LIKE, act.user, act.post)])
        elif act.user in gone or act.repost_of in gone:
            await remove_post(ctx, act.post)


TIDYING = Consumer("tidying", (PostPublished, PostDeleted, TidyingDue, Liked, Followed, UserErased), tidy)
