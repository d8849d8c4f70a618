"""Deletes the files that nothing holds any more."""

import asyncio

from feedloom.actions.media import discard_unused
from feedloom.model import limits
from feedloom.model.edges import REGISTRY, Side
from feedloom.model.events import Event, MediaRemoved, UserErased
from feedloom.model.ids import MAX_ID, id_at, parse_id
from feedloom.model.media import COMPLETED, UPLOADS
from feedloom.runtime.context import Consumer, Context

STEP = 100


async def delete_files(ctx: Context, events: list[Event]) -> None:
    """Goes by folder, which also catches what a crash in the middle of completing left behind."""
    for event in events:
        if isinstance(event, MediaRemoved):
            for folder in (COMPLETED, UPLOADS):
                await ctx.files.delete([name async for name in ctx.files.names(f"{folder}/{event.media}")])
        elif isinstance(event, UserErased):
            await _discard_all(ctx, event.user, MAX_ID)


async def sweep_uploads(ctx: Context) -> None:
    """Storage is listed as well, since S3 honours an upload URL until it expires, whatever became of the record."""
    oldest_kept = id_at(ctx.clock.now() - limits.UNUSED_MEDIA_SECONDS * 1000)
    await _discard_all(ctx, REGISTRY, oldest_kept)
    async for name in ctx.files.names(UPLOADS):
        if (parse_id(name.split("/")[1]) or MAX_ID) < oldest_kept:
            await ctx.files.delete([name])


async def _discard_all(ctx: Context, source: int, before: int) -> None:
    while edges := await ctx.store.edges(Side.UNUSED, [source], STEP, before):
        await asyncio.gather(*(discard_unused(ctx, media) for _, media in edges))
        before = edges[-1][0]


MEDIA = Consumer("media", (MediaRemoved, UserErased), delete_files, batch=50, runs_here=lambda ctx: ctx.files_are_here)
