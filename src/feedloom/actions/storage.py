"""Keeps processes that share a store from splitting its files among folders of their own.

The first upload leaves a mark in its folder and names it in the store. A process whose folder lacks it stands back.
"""

from contextlib import suppress
from uuid import uuid4

from msgspec import Struct

from feedloom.model.changes import Outdated, Put
from feedloom.model.errors import Unavailable
from feedloom.model.records import Kind
from feedloom.ports.files import in_one_chunk
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records

HOME = "files-home"


class Home(Struct, frozen=True):
    mark: str
    place: str


async def find_files(ctx: Context) -> Home | None:
    """Where the files are, if they could be elsewhere and there are any."""
    home = (await load_records(ctx.store, Kind.META, Home, [HOME]))[0] if _could_split(ctx) else None
    ctx.files_are_here = home is None or await ctx.files.size(home.mark) is not None
    return home


async def require_files(ctx: Context, adding: bool = False) -> None:
    home = await find_files(ctx)
    if home and not ctx.files_are_here:
        raise Unavailable(
            f"media is kept in the data folder at {home.place}, and this server's has no files/{home.mark}. "
            "Servers must share that folder, or have a FEEDLOOM_MEDIA_URL"
        )
    if adding and home is None and _could_split(ctx):
        home = Home(f"home/{uuid4().hex}", ctx.node.place)
        await ctx.files.write(home.mark, in_one_chunk(b""))
        with suppress(Outdated):
            await ctx.store.commit([Put.claim(Kind.META, HOME, home)])
        await require_files(ctx)


def _could_split(ctx: Context) -> bool:
    return bool(ctx.settings.store_url) and not ctx.settings.media_url
