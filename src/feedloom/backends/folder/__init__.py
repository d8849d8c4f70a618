"""Files in a folder. Every call to the disk is made in a thread."""

import os
import time
from asyncio import to_thread
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from feedloom.folder import flush
from feedloom.model.errors import Invalid, NotFound, Unavailable

CHUNK_BYTES = 256 << 10
ABANDONED_SECONDS = 86_400


class FolderFiles:
    upload_origin = ""

    def __init__(self, root: Path) -> None:
        self._root, self._drafts = root, root / "drafts"
        for draft in self._drafts.glob("*"):  # left by a crash
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    draft.unlink()

    def upload_url(self, name: str, content_type: str, size: int, seconds: int) -> None:
        return None

    async def write(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        path, draft = self._path(name), self._drafts / uuid4().hex
        with _on_disk():
            await to_thread(self._drafts.mkdir, parents=True, exist_ok=True)
            try:
                with await to_thread(draft.open, "wb") as file:
                    async for chunk in chunks:
                        await to_thread(file.write, chunk)
                    await to_thread(self._publish, file, path)
            finally:
                draft.unlink(missing_ok=True)

    def _publish(self, draft: BinaryIO, path: Path) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(draft.name).replace(path)
        for parent in path.relative_to(self._root).parents:
            flush(self._root / parent)

    async def size(self, name: str) -> int | None:
        with _on_disk(), suppress(FileNotFoundError):
            return (await to_thread(self._path(name).stat)).st_size
        return None

    async def read(self, name: str, span: range | None = None) -> AsyncGenerator[bytes]:
        with _on_disk():
            try:
                file = await to_thread(self._path(name).open, "rb")
            except FileNotFoundError:
                raise NotFound("no such file") from None
            with file:
                span = span or range(os.fstat(file.fileno()).st_size)
                for start in span[::CHUNK_BYTES]:
                    yield await to_thread(os.pread, file.fileno(), min(CHUNK_BYTES, span.stop - start), start)

    async def names(self, folder: str) -> AsyncIterator[str]:
        walk = os.walk(self._path(folder), onerror=_raise_unless_gone)
        paths = (Path(parent, name) for parent, _, names in walk for name in names)
        with _on_disk():
            while batch := await to_thread(lambda: list(islice(paths, 1_000))):
                for path in batch:
                    yield path.relative_to(self._root).as_posix()

    async def delete(self, names: Sequence[str]) -> None:
        with _on_disk():
            for path in map(self._path, names):
                await to_thread(path.unlink, missing_ok=True)
                with suppress(OSError):  # it holds other files
                    await to_thread(path.parent.rmdir)

    def _path(self, name: str) -> Path:
        if {"", ".", ".."} & set(name.split("/")):
            raise Invalid(f"{name!r} is not the name of a file")
        return self._root / name


def _raise_unless_gone(error: OSError) -> None:
    """By itself a walk skips a folder that it cannot read, and an export would lack those files without a word."""
    if not isinstance(error, FileNotFoundError):
        raise error


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"the media folder cannot be used: {error.strerror}") from error
