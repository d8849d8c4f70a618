"""Uploaded files, as plain copies under `files/`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from msgspec import json

from feedloom.exporting.format import FILES, FileRow, checksum
from feedloom.folder import flush
from feedloom.model.changes import Put
from feedloom.model.errors import NotFound, Refused
from feedloom.model.media import COMPLETED, Media
from feedloom.model.records import Kind
from feedloom.ports.files import Files
from feedloom.runtime.context import Context
from feedloom.runtime.loading import existing

AT_ONCE = 8
CHUNK_BYTES = 1 << 20


async def find_any(ctx: Context, records: Sequence[Put]) -> bool:
    """Whether one of the records' files is in reach. If they have files and none is, this is the wrong storage."""
    uploads = [json.decode(put.value, type=Media) for put in records if put.kind is Kind.MEDIA and put.value]
    names = {media.id: media.file.name for media in uploads if media.file}
    for name in names.values():
        if await ctx.files.size(name) is not None:
            return True
    if names and await existing(ctx.store, Kind.MEDIA, names):  # and not deleted a moment ago
        raise Refused(
            "the store's uploaded files are not here, so the export would lack them. "
            "Use the servers' FEEDLOOM_DATA_DIR or FEEDLOOM_MEDIA_URL"
        )
    return False


async def copy_out(files: Files, folder: Path) -> AsyncIterator[list[FileRow]]:
    async def copy(name: str) -> FileRow | None:
        path = folder / FILES / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                async for chunk in files.read(name):
                    file.write(chunk)
        except NotFound:  # deleted since it was listed
            path.unlink()
            return None
        for each in (path, path.parent, path.parent.parent):
            await asyncio.to_thread(flush, each)
        return FileRow(name, checksum(path))

    names = []
    async for name in files.names(COMPLETED):
        names.append(name)
        if len(names) == AT_ONCE:
            yield list(filter(None, await asyncio.gather(*map(copy, names))))
            names = []
    yield list(filter(None, await asyncio.gather(*map(copy, names))))


async def copy_in(files: Files, folder: Path, names: list[str]) -> None:
    """A completed file never changes, so one that is there already is left alone."""

    async def chunks(path: Path) -> AsyncIterator[bytes]:
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    async def work() -> None:
        for name in queue:
            path = folder / FILES / name
            if await files.size(name) != path.stat().st_size:
                await files.write(name, chunks(path))

    queue = iter(names)
    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
