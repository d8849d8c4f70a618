"""Users by name, and lists of users."""

from collections.abc import Sequence

from msgspec import Struct

from feedloom.model.edges import Relation, Side
from feedloom.model.errors import NotFound
from feedloom.model.ids import parse_id
from feedloom.model.records import User
from feedloom.model.views import Profile, Totals, Viewer
from feedloom.reads.paging import Page, edge_page
from feedloom.rules.validation import HANDLE
from feedloom.rules.visibility import sees_posts_of, sees_profile
from feedloom.runtime.context import Context


class Account(Struct, frozen=True):
    """A user as one viewer finds them."""

    profile: User
    totals: Totals
    requested: bool = False


async def look_up_user(ctx: Context, name: str, field: str = "user") -> Profile:
    """The user that an id or an `@handle` names, whoever may see them."""
    if name.startswith("@"):
        user = await ctx.memo.handles.one(name[1:].lower()) if HANDLE.fullmatch(name, 1) else None
    else:
        user = parse_id(name)
    if user and (profile := await ctx.memo.profiles.one(user)):
        return profile
    raise no_such_user(field)


def no_such_user(field: str = "user") -> NotFound:
    return NotFound("no such user; name one by userId, @handle or me", field)


async def accounts_of(ctx: Context, viewer: Viewer, profiles: Sequence[User]) -> list[Account]:
    totals = await ctx.memo.totals.many([profile.id for profile in profiles])
    private = [profile.id for profile in profiles if profile.private]
    requested = await ctx.store.linked(Relation.REQUEST, viewer.id, private) if private else ()
    return [Account(each, numbers, each.id in requested) for each, numbers in zip(profiles, totals, strict=True)]


async def users_on(ctx: Context, viewer: Viewer, side: Side, user: User, before: int, limit: int) -> Page[Profile]:
    """Followers, follows, blocks and the like. Those whom the viewer blocks or mutes are listed, to be undone."""
    if not sees_posts_of(viewer, user):
        raise NotFound("this account's lists are not open to you", "user")

    async def show(ids: list[int]) -> dict[int, Profile]:
        profiles = [each for each in await ctx.memo.profiles.many(ids) if each]
        return {
            each.id: each for each in profiles if side in (Side.BLOCKING, Side.MUTING) or sees_profile(viewer, each)
        }

    return await edge_page(ctx, side, user.id, show, before, limit)
