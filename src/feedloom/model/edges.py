"""Time-ordered edges between two ids. The numbers are part of the stored format."""

from enum import Enum, IntEnum

Edge = tuple[int, int]
"""`(at, other)`: the id that dates the edge, and the id at its far end."""

REGISTRY = 0
"""The source of edges that stand for an installation-wide list."""

FIRST_ONE_WAY = 32


class Relation(IntEnum):
    """Those from `FIRST_ONE_WAY` up are only ever read from their source."""

    FOLLOW = 1  # user → user
    REQUEST = 2
    BLOCK = 3
    MUTE = 4
    LIKE = 5  # user → post
    REPOST = 6  # user → post, at the repost's id
    AUTHORED = 32  # user → post or repost, at its id
    REPLY = 33  # post → reply, at its id
    TOKEN = 34  # user → token
    PULLED = 35  # registry → celebrity
    DEMOTED = 36  # registry → former celebrity, at the time of the change
    UNUSED = 40  # registry, and also its owner → upload that no post or avatar holds, at its id


class Side(Enum):
    """A relation as seen from one end."""

    FOLLOWING = Relation.FOLLOW, False
    FOLLOWERS = Relation.FOLLOW, True
    REQUESTED = Relation.REQUEST, False
    REQUESTERS = Relation.REQUEST, True
    BLOCKING = Relation.BLOCK, False
    BLOCKERS = Relation.BLOCK, True
    MUTING = Relation.MUTE, False
    MUTERS = Relation.MUTE, True
    LIKED = Relation.LIKE, False
    LIKERS = Relation.LIKE, True
    REPOSTED = Relation.REPOST, False
    REPOSTERS = Relation.REPOST, True
    AUTHORED = Relation.AUTHORED, False
    REPLIES = Relation.REPLY, False
    TOKENS = Relation.TOKEN, False
    PULLED = Relation.PULLED, False
    DEMOTED = Relation.DEMOTED, False
    UNUSED = Relation.UNUSED, False

    def __init__(self, relation: Relation, incoming: bool) -> None:
        self.relation = relation
        self.incoming = incoming
        self.number = relation * 2 + incoming

    def ends(self, node: int, other: int) -> tuple[int, int]:
        """The source and target of an edge that `node` sees from this side."""
        return (other, node) if self.incoming else (node, other)


COUNTED = (
    Side.FOLLOWING,
    Side.FOLLOWERS,
    Side.LIKERS,
    Side.REPOSTED,
    Side.REPOSTERS,
    Side.AUTHORED,
    Side.REPLIES,
)
