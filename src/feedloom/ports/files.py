"""Uploaded files by name, such as `media/7/a.jpg`. Those under `model.media.COMPLETED` are truth, like the store."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence
from typing import Protocol


class Files(Protocol):
    """A name's extension gives its type. Any call raises `Unavailable` when the storage is out of reach or full."""

    upload_origin: str
    """Where upload URLs lead. Empty when clients cannot reach the storage, and send their bytes through the API."""

    def upload_url(self, name: str, content_type: str, size: int, seconds: int) -> str | None:
        """A URL that for so long takes a PUT of this type and size. None without an `upload_origin`."""

    async def write(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        """Make or replace a file, durably. It appears whole, or if `chunks` raises not at all."""

    async def size(self, name: str) -> int | None:
        """None when there is no such file."""

    def read(self, name: str, span: range | None = None) -> AsyncGenerator[bytes]:
        """A file, or a span of bytes that lies within it, in chunks. Raises `NotFound`."""

    def names(self, folder: str) -> AsyncIterator[str]:
        """Every file below a folder that exists throughout the listing, once, in any order."""

    async def delete(self, names: Sequence[str]) -> None:
        """Missing files are no fault."""


async def in_one_chunk(content: bytes) -> AsyncIterator[bytes]:
    yield content
