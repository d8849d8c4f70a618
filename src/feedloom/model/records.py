"""What the store keeps by key, as JSON. Field names and `Kind` numbers are part of the stored format."""

from enum import IntEnum

from msgspec import Struct

from feedloom.model.media import Attachment

Key = int | str


class Kind(IntEnum):
    META = 0  # facts about this installation, by name
    USER = 1
    POST = 2
    TOKEN = 3
    PASSWORD = 4  # user id → Argon2 hash, apart from the user so that it never reaches a cache
    HANDLE = 5  # lower-case handle → user id
    REF = 6  # digest of an imported post's ref → post id
    REPOST = 7  # "user:post" → repost id; lets one of two racing reposts win
    RECEIPT = 8  # "user:digest of an Idempotency-Key" → Receipt
    NODE = 9  # node number → Lease
    DEAD_LETTER = 10
    STUMP = 11
    MEDIA = 30
    TREND_COUNTS = 20  # by `Slot`
    TREND_DETAIL = 21
    TREND_RULES = 22
    SERVED = 40  # a sample of ranked pages, which expire


TRANSIENT_KINDS = frozenset({Kind.META, Kind.NODE, Kind.DEAD_LETTER, Kind.TREND_COUNTS, Kind.TREND_DETAIL, Kind.SERVED})
"""These describe one running installation, and do not move to another."""


class Record(Struct, omit_defaults=True, gc=False):
    id: int


class User(Record):
    handle: str
    name: str
    bio: str = ""
    location: str = ""
    verified: bool = False
    private: bool = False
    suspended: bool = False
    placeholder: bool = False  # only named by an import so far; a users file may still fill it in
    avatar: Attachment | None = None


class Post(Record):
    """A post, a reply, or a repost, which has no content of its own."""

    author: int
    text: str = ""
    reply_to: int = 0
    reply_to_author: int = 0
    repost_of: int = 0
    edited_at: int = 0
    location: str = ""
    data: str = ""  # the application's JSON, as text
    ref: str = ""
    media: tuple[Attachment, ...] = ()


class Stump(Record):
    """What is left of a deleted post: enough to hold its conversation together and to let the delete be repeated."""

    author: int
    reply_to: int = 0


class Token(Record):
    user: int
    digest: str


class Receipt(Record):
    """Proof that a request was carried out: the id that it made, and a digest of what it asked."""

    request: str
