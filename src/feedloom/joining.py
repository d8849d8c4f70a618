"""How a process takes its place in an installation."""

from contextlib import suppress
from uuid import uuid4

from feedloom.actions.search import settle_index
from feedloom.actions.storage import find_files
from feedloom.consumers.caches import rebuild_timelines
from feedloom.exporting.restore import check_whole
from feedloom.model.changes import Outdated, Put
from feedloom.model.errors import Refused, Unavailable
from feedloom.model.records import Kind
from feedloom.ports.store import Store
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records
from feedloom.runtime.node import LEASE_MS
from feedloom.settings import Settings
from feedloom.upkeep import advance_horizon


async def installation_of(store: Store) -> str:
    while not (name := (await load_records(store, Kind.META, str, ["installation"]))[0]):
        with suppress(Outdated):
            await store.commit([Put.claim(Kind.META, "installation", uuid4().hex[:8])])
    return name


def setup_of(settings: Settings, place: str) -> str:
    cache = "a shared cache" if settings.cache_url else f"an in-process cache (at {place})"
    return f"{cache} and {'Kafka' if settings.events_url else 'the outbox'}"


async def join(ctx: Context) -> None:
    """Refuse to serve beside a process whose caches or events this one would not share.

    Those on the same folder, as all on SQLite are, are sorted out by its lock, which unlike a lease ends with a crash.
    """
    place, setup = ctx.node.place, ctx.node.setup
    await check_whole(ctx)
    for other in (await ctx.node.others()).values() if ctx.settings.store_url else ():
        if other.setup != setup and other.place != place:
            raise Refused(
                f"a process at {other.place} uses this store with {other.setup}, and this one would use {setup}, so "
                "feeds would be wrong. Give all of them the same FEEDLOOM_CACHE_URL and FEEDLOOM_EVENTS_URL. "
                f"One that has crashed is forgotten after {LEASE_MS // 1000} seconds"
            )
    (last,) = await load_records(ctx.store, Kind.META, str, ["setup"])
    if last != setup:
        if last:  # a shared cache has missed what happened while it was not in use
            with suppress(Unavailable):
                await rebuild_timelines(ctx)
        await ctx.store.commit([Put.of(Kind.META, "setup", setup)])
    with suppress(Unavailable):
        await advance_horizon(ctx)
        await settle_index(ctx)
        await find_files(ctx)
