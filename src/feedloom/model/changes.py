"""The parts of a commit."""

from types import EllipsisType
from typing import Self

from msgspec import Struct
from msgspec.json import encode

from feedloom.model.edges import Relation
from feedloom.model.records import Key, Kind


class Put(Struct, frozen=True, gc=False):
    """Write a record, or with no value delete it."""

    kind: Kind
    key: Key
    value: bytes | None
    expect: bytes | EllipsisType | None = ...  # the commit's condition: this value, or None for no record
    expires: int = 0  # Unix milliseconds; 0 is never

    @classmethod
    def of(cls, kind: Kind, key: Key, value: object, expires: int = 0) -> Self:
        return cls(kind, key, encode(value), expires=expires)

    @classmethod
    def claim(cls, kind: Kind, key: Key, value: object, expires: int = 0) -> Self:
        """Write a record only if its key is free."""
        return cls(kind, key, encode(value), expect=None, expires=expires)


class Link(Struct, frozen=True, gc=False):
    """Make an edge. One that exists keeps its `at`."""

    relation: Relation
    source: int
    target: int
    at: int


class Unlink(Struct, frozen=True, gc=False):
    relation: Relation
    source: int
    target: int


class Job(Struct, frozen=True, gc=False):
    """Add to a queue of the outbox."""

    queue: str
    born: int  # Unix milliseconds of the act that this job stems from
    payload: bytes


Change = Put | Link | Unlink | Job


class Outdated(Exception):
    """A commit's condition did not hold, and none of it was applied."""

    def __init__(self, put: Put) -> None:
        super().__init__(f"{put.kind.name} {put.key} is not as expected")
        self.put = put
