"""What happened, by id. Events arrive at least once and in any order, so consumers read the store for the present."""

from msgspec import Struct, msgpack


class Happening(Struct, tag=True, kw_only=True, omit_defaults=True, gc=False):
    """Class and field names are part of the stored format."""

    born: int = 0  # Unix milliseconds of the act behind it; set when it is committed

    @property
    def key(self) -> int:
        """What a partitioned log spreads these by."""
        return self.born


class Act(Happening):
    user: int

    @property
    def key(self) -> int:
        return self.user


class PostPublished(Act):
    post: int
    reply_to: int = 0
    repost_of: int = 0


class PostEdited(Act):
    post: int


class PostDeleted(Act):
    post: int


class Liked(Act):
    post: int


class Unliked(Act):
    post: int


class Followed(Act):
    target: int


class Unfollowed(Act):
    target: int


class UserChanged(Act):
    """Made, edited, suspended or reinstated."""


class UserErased(Act):
    pass


class MediaRemoved(Happening):
    media: int


class Imported(Happening):
    users: tuple[int, ...] = ()  # made or filled in
    posts: tuple[int, ...] = ()
    followed: tuple[int, ...] = ()  # those who may have passed the celebrity threshold


class Staled(Happening):
    """Cached values are out of date: these, or with no keys all that is cached."""

    keys: tuple[str, ...] | None = None


class SearchDue(Happening):
    """A step of rebuilding the search index: queue everything, index these, or drop what was not indexed again."""

    everything: bool = False
    users: tuple[int, ...] = ()
    posts: tuple[int, ...] = ()
    sweep_before: int = 0


class FeaturesStaled(Happening):
    """Every feature of the ranked feed is to be worked out again."""


class TidyingDue(Happening):
    """A deleted post has more likes, reposts or replies to clear away."""

    post: int


class AudienceDue(Act):
    """A post, or its removal, is to go to all of its author's followers."""

    post: int
    remove: bool = False


class PageDue(Happening):
    """A post, or its removal, is to go to these readers."""

    post: int
    readers: list[int]
    remove: bool = False

    @property
    def key(self) -> int:
        return self.readers[0]


Event = (
    PostPublished
    | PostEdited
    | PostDeleted
    | Liked
    | Unliked
    | Followed
    | Unfollowed
    | UserChanged
    | UserErased
    | MediaRemoved
    | Imported
    | Staled
    | SearchDue
    | FeaturesStaled
    | TidyingDue
    | AudienceDue
    | PageDue
)

encode_event = msgpack.Encoder().encode
decode_event = msgpack.Decoder[Event](Event).decode
