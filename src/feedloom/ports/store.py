"""The store is the truth: records by key, time-ordered edges, their counts, and an outbox."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

from feedloom.model.changes import Change, Job, Link, Put
from feedloom.model.edges import Edge, Relation, Side
from feedloom.model.ids import MAX_ID
from feedloom.model.records import Key, Kind

COMMIT_MS = 10_000
"""A commit is visible within this long of the making of its ids, clock skew included, or it fails."""

FAR_ENDS_A_PART = 10_000


class Backlog(Struct, frozen=True):
    count: int = 0  # may stop counting at 100,000 a queue
    oldest: int | None = None  # nothing pending was born before this

    def lag_seconds(self, now: int) -> float:
        return max(0, now - self.oldest) / 1000 if self.count and self.oldest else 0


class Claimed(Struct, frozen=True):
    receipt: object
    job: Job


class Store(Protocol):
    """Reads see every commit that has returned. Any call raises `Unavailable` when the engine is out of reach."""

    async def commit(self, changes: Sequence[Change]) -> None:
        """Apply all of the changes, in order and durably, or none.

        Raises `Outdated` when the `expect` of a `Put` does not hold. Of racing commits that expect the same value
        of a record and change it, one wins. After `Unavailable` the commit may yet happen. Until it
        returns, a reader may see only part of it.
        """

    async def records(self, kind: Kind, keys: Sequence[Key]) -> list[bytes | None]:
        """The value for each key. An expired record is a missing one."""

    async def edges(
        self, side: Side, nodes: Sequence[int], limit: int, before: int = MAX_ID, after: int = 0, rising: bool = False
    ) -> list[Edge]:
        """The edges of all the nodes together with `after < at < before`, newest first unless `rising`."""

    def far_ends(self, side: Side, nodes: Sequence[int]) -> AsyncIterator[tuple[int, list[int]]]:
        """Each node with all those that its edges reach, in any order and in parts of at most `FAR_ENDS_A_PART`."""

    async def linked(self, relation: Relation, source: int, targets: Sequence[int]) -> set[int]:
        """Those of the targets that the source has an edge to."""

    async def counts(self, sides: Sequence[Side], nodes: Sequence[int]) -> list[list[int]]:
        """For each of the sides, which must be in `COUNTED`, how many edges each node has."""

    async def recount(self) -> None:
        """Work every count out again from the edges."""

    def filling(self) -> AbstractAsyncContextManager[None]:
        """For a bulk load into a store that no one else uses. Counts and incoming sides are of no use until one
        of these has ended without a fault.
        """

    def scan_records(self, *kinds: Kind) -> AsyncIterator[list[Put]]:
        """Every record that exists throughout the scan, once, in batches and in any order. Keys come as text.

        Beyond `TRANSIENT_KINDS` this may walk the whole store, so it is for commands and never for a timer.
        """

    def scan_edges(self, *relations: Relation) -> AsyncIterator[list[Link]]:
        """Likewise for edges."""

    async def claim(self, queue: str, limit: int) -> list[Claimed]:
        """Jobs, roughly oldest first. Other processes are kept off them for a while; unfinished ones come again."""

    async def finish(self, jobs: Sequence[Claimed]) -> None: ...

    async def backlog(self, queues: Sequence[str]) -> Backlog:
        """The unfinished jobs of the queues. A job committed before its parent was finished is never overlooked."""

    async def sweep(self) -> None:
        """Housekeeping, such as freeing expired records. Called every few seconds."""
