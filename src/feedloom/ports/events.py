"""The event log takes each event to every group that subscribes to its type: at least once, in any order."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from feedloom.model.changes import Change
from feedloom.model.events import Event
from feedloom.ports.store import Backlog

Subscriptions = Mapping[str, tuple[type[Event], ...]]
"""The event types of each group."""


class Batch(Struct, frozen=True):
    events: list[Event]
    receipt: object


class DeadLetter(Struct, frozen=True):
    group: str
    event: Event
    error: str


class EventLog(Protocol):
    """Calls raise `Unavailable` when an engine that they need is out of reach."""

    async def commit(self, changes: Sequence[Change], events: Sequence[Event]) -> None:
        """Commit changes to the store together with their events. Needs only the store."""

    async def publish(self, events: Sequence[Event]) -> None:
        """Add events that go with no change, durably."""

    async def take(self, group: str, limit: int) -> Batch:
        """The group's next events; none if a short wait brings none. One batch at a time per group and process."""

    async def finish(self, group: str, batch: Batch) -> None:
        """Mark a batch as applied. One that is not finished comes again, here or in another process."""

    async def backlog(self, groups: Sequence[str]) -> Backlog:
        """What the groups have yet to finish, counting what they publish for one another on the way."""

    async def bury(self, letter: DeadLetter) -> None:
        """Set aside an event that keeps failing."""

    async def dead_letters(self) -> list[DeadLetter]: ...

    async def replay(self) -> int:
        """Hand the dead letters back, each to the group that failed on it, and count them."""
