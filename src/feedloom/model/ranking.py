"""The values of the ranked feed. Feature names and `Served` are part of the stored format."""

from enum import IntEnum

from msgspec import Struct

DEFAULT_WEIGHTS = {
    "age": -0.6,
    "likeVelocity": 0.4,
    "replyVelocity": 0.4,
    "repostVelocity": 0.4,
    "likedAuthor": 0.8,
    "repliedToAuthor": 0.8,
    "repostedAuthor": 0.5,
    "authorPace": -0.4,
    "media": 0.2,
    "link": 0.0,
    "reply": -0.4,
    "repost": -0.2,
    "engaged": -2.0,
    "own": 6.0,
    "repeat": -0.4,
}
"""In rough log-odds of engagement. The order is that of the columns in a feature matrix."""

FEATURES = tuple(DEFAULT_WEIGHTS)
LEARNED = FEATURES.index("engaged")  # the columns from here on are policy, which training leaves alone


class Deed(IntEnum):
    """The ways of engaging with a post, in the order of their features."""

    LIKE = 0
    REPLY = 1
    REPOST = 2


class Engagement(Struct, frozen=True, gc=False):
    at: int
    deed: Deed
    post: int
    author: int


class History(Struct, frozen=True, array_like=True, gc=False):
    """How much a reader has engaged with each author, by `Deed`. Older acts count for less."""

    computed: int
    authors: dict[int, list[float]]


class Pace(Struct, frozen=True, array_like=True, gc=False):
    """An account has sent this many posts and reposts since that time."""

    computed: int
    posts: int
    since: int


class Arm(Struct, frozen=True):
    name: str
    share: float
    weights: tuple[float, ...]
    chronological: bool = False


class Plan(Struct, frozen=True):
    """How the operator wants feeds ranked. Readers whom the experiment's shares leave over get `usual`."""

    usual: Arm
    experiment: str = ""
    arms: tuple[Arm, ...] = ()


class Served(Struct, frozen=True, gc=False):
    """A page that a reader got in answer to `order=top`."""

    user: int
    at: int  # Unix milliseconds
    experiment: str
    arm: str
    offset: int  # its place in the scroll
    posts: list[int]
    features: bytes  # a row of little-endian 32-bit floats for each ranked post; those come first
    format: int = 1
