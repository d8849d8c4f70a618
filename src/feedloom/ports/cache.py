"""The cache holds only what can be made again. It may lose any key at any time, but never part of one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from feedloom.model.views import Timeline

Delivery = tuple[int, Sequence[int]]
"""A post id and the readers that it goes to, each named once."""

Watcher = Callable[[Sequence[str] | None], None]
"""Told which keys have gone stale, or None when any may have."""


class Cache(Protocol):
    """Calls raise `Unavailable` when the engine is out of reach, unless they say otherwise."""

    # Timelines. One exists only for an active reader.

    async def timeline(self, reader: int) -> Timeline | None:
        """The reader's timeline, which this keeps from expiring. One that is still being built has a negative stamp."""

    async def open_timeline(self, reader: int) -> int:
        """Replace the timeline with an empty one that already takes deliveries. Returns a ticket for filling it."""

    async def fill_timeline(self, reader: int, ticket: int, timeline: Timeline) -> None:
        """Merge in what the store held, unless the timeline was lost or opened again since the ticket."""

    async def deliver(self, deliveries: Sequence[Delivery]) -> int:
        """Add posts to those timelines that exist and count the additions. A trim raises the floor."""

    async def withdraw(self, deliveries: Sequence[Delivery]) -> None:
        """Take posts out of timelines."""

    async def shed(self, idle_seconds: float) -> int:
        """Drop the timelines that have not been read for this long, and count them."""

    # Copies of what the store holds, shared by all processes, which keep further copies of their own.

    async def recall(self, keys: Sequence[str]) -> tuple[list[bytes | None], bytes | None]:
        """The copies, and a ticket for keeping the missing ones. Without a ticket nothing can be kept. Never fails."""

    async def keep(self, ticket: bytes, copies: Mapping[str, bytes]) -> None:
        """Keep each copy unless its key was invalidated since the ticket. Never fails."""

    async def invalidate(self, keys: Sequence[str]) -> None:
        """Drop copies. This process's watchers hear of it at once, even on failure, and others' when they sync."""

    async def clear(self) -> None:
        """Invalidate every copy and drop every timeline."""

    def watch(self, watcher: Watcher) -> None: ...

    async def sync(self) -> None:
        """Tell watchers of every invalidation that returned before this call, anywhere. Never fails."""

    # Values that expire.

    async def get(self, keys: Sequence[str]) -> list[bytes | None]: ...

    async def put(self, values: Mapping[str, bytes], seconds: float) -> None: ...

    async def tally(self, key: str, seconds: float) -> int:
        """Add one to a count that expires this long after it began, and return it."""
