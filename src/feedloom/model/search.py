"""What a search engine is told and asked. Tokens are final: an engine splits at spaces and changes nothing."""

from typing import Literal, TypeAlias

from msgspec import Struct

Collection: TypeAlias = Literal["posts", "users"]
Field: TypeAlias = Literal["stems", "words", "marks"]


class Document(Struct, frozen=True):
    id: int
    stems: list[str]
    """The only field that counts towards a score."""
    words: list[str]
    """In order, for phrases."""
    marks: list[str]
    """Tags, mentions, the author, spellings with accents, prefixes of names."""


class Term(Struct, frozen=True):
    """One token, or in `words` several in a row."""

    field: Field
    tokens: tuple[str, ...]


class Match(Struct, frozen=True):
    """Holds when all of `every` hold, none of `none`, and, if there are any, one of `some`."""

    every: tuple["Clause", ...] = ()
    some: tuple["Clause", ...] = ()
    none: tuple["Clause", ...] = ()


Clause: TypeAlias = Term | Match


class Span(Struct, frozen=True):
    """Ids from `start` up to, but not including, `end`."""

    start: int = 0
    end: int = 2**63 - 1
