"""What reads work with: records joined with their counts, and what is known about a viewer. All of it is cached."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from feedloom.model.records import Post, User


class Card(Post):
    likes: int = 0
    reposts: int = 0
    replies: int = 0

    @classmethod
    def of(cls, post: Post) -> Self:
        return cls(*astuple(post))


class Profile(User):
    json: bytes = b""  # rendered on first use


class Totals(Struct, frozen=True, gc=False):
    followers: int
    following: int
    posts: int


class Entry(Struct, gc=False):
    """A place in a list of posts. For a repost, `id` is the repost's and `post` the original."""

    id: int
    post: Card
    author: Profile
    reposter: Profile | None = None
    original: "Entry | None" = None
    plainly_by: int = 0  # the sender, if following them and shunning no one here is all that it takes to see this
    json: bytes = b""  # rendered on first use

    @property
    def sender(self) -> int:
        return (self.reposter or self.author).id


class Window(Struct, gc=False):
    """The newest part of a list of ids, in rising order, perhaps with repeats. It is complete above `floor`."""

    ids: Sequence[int]
    floor: int = 0


class Timeline(Window):
    stamp: int = 0  # names the follows that it was built for


class Celebrities(Struct, frozen=True, gc=False):
    pulled: frozenset[int]
    demoted: dict[int, int]  # former celebrity → when it last went back to being pushed
    version: int


class Sources(Struct, frozen=True, gc=False):
    """Where a viewer's feed comes from, given one version of the celebrities."""

    version: int
    stamp: int
    pulled: list[int]


class Viewer(Struct, gc=False):
    id: int
    following: frozenset[int] = frozenset()
    blocking: frozenset[int] = frozenset()
    blocked_by: frozenset[int] = frozenset()
    muting: frozenset[int] = frozenset()
    shunned: frozenset[int] = frozenset()  # the three above together
    stamp: int = 0  # differs whenever a follow is made, ended or made again
    sources: Sources | None = None  # worked out on first use


STRANGER = Viewer(0)


class Marks(Struct, frozen=True, gc=False):
    """A user's latest likes and reposts, which answer for every post with an id above `floor`."""

    liked: frozenset[int]
    reposted: frozenset[int]
    floor: int = 0
