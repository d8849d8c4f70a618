"""The search index: derived from the store, and holding no fact about who may see what."""

from collections.abc import Sequence
from typing import Protocol

from feedloom.model.search import Collection, Document, Match, Span


class SearchIndex(Protocol):
    """Every engine matches the same documents. An engine that does not answer raises `Unavailable`."""

    async def identity(self) -> str:
        """Make the index if it is not there, and name it. The name changes when any part of it has been lost."""

    def can_write(self) -> bool:
        """Whether this process may write. Where only one can, the first to ask keeps that right until it closes."""

    async def write(
        self, collection: Collection, documents: Sequence[Document], removed: Sequence[int], read_at: int
    ) -> None:
        """Add or replace documents and remove others. On return the change is durable and searches see it.

        `read_at` is the time, in milliseconds, just before the store was read for this write. Where several
        processes can write, a write never undoes one with a later `read_at`.
        """

    async def sweep(self, collection: Collection, read_before: int) -> None:
        """Remove what has not been written since a time: the last step of a rebuild."""

    async def newest(self, collection: Collection, match: Match, span: Span, limit: int) -> list[int]:
        """The highest ids that match, highest first."""

    async def best(self, collection: Collection, match: Match, span: Span, limit: int) -> list[int]:
        """The ids that match with the highest BM25 over `stems`, best first."""

    async def frequencies(self, collection: Collection, stems: Sequence[str]) -> tuple[int, list[int]]:
        """Roughly how many documents there are, and how many hold each stem."""

    async def close(self) -> None: ...
