"""Which index the search consumer feeds. The store records it, so an index that missed events is never trusted."""

from msgspec import Struct, json

from feedloom.model.changes import Outdated, Put
from feedloom.model.events import SearchDue
from feedloom.model.records import Kind
from feedloom.runtime.context import Context


class Home(Struct, frozen=True):
    index: str
    place: str


async def settle_index(ctx: Context, insist: bool = False) -> bool:
    """Note whether this process's index is the one that is fed, and make it so unless another is in use.

    An index that was lost, or that takes over from another, is filled from the store.
    """
    mine = Home(await ctx.search.identity(), ctx.node.place)
    (stored,) = await ctx.store.records(Kind.META, ["search"])
    home = json.decode(stored, type=Home) if stored else None
    at_home = home is not None and home.index == mine.index
    if not at_home and (insist or not (home and await _in_use_elsewhere(ctx, home))):
        # With no home yet, nothing has been consumed, and every event is still to come.
        events = [SearchDue(everything=True)] if home else []
        try:
            await ctx.commit([Put(Kind.META, "search", json.encode(mine), expect=stored)], *events)
        except Outdated:
            return await settle_index(ctx, insist)
        at_home = True
    ctx.search_is_here = at_home
    return at_home


async def _in_use_elsewhere(ctx: Context, home: Home) -> bool:
    return home.place != ctx.node.place and any(
        other.place == home.place for other in (await ctx.node.others()).values()
    )
