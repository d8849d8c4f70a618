"""Uploaded files, as plain copies under `files/`."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from feedloom.exporting.format import FILES, FileRow, checksum
from feedloom.folder import flush
from feedloom.model.errors import NotFound
from feedloom.model.media import COMPLETED
from feedloom.ports.files import Files

AT_ONCE = 8
CHUNK_BYTES = 1 << 20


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
