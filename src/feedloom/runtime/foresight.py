"""What the commonest commits make of cached values, so that the next page need not load those again.

Only for a process that has the store to itself: it hears of every other commit, and in order.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec.json import decode
from msgspec.structs import replace

from feedloom.model.changes import Change, Link, Put
from feedloom.model.edges import Relation
from feedloom.model.records import Kind
from feedloom.model.views import Card
from feedloom.runtime.loading import RECENT_MARKS
from feedloom.runtime.memo import Memo
from feedloom.runtime.table import Table


class Revision(NamedTuple):
    table: Table[int, Any]
    key: int
    old: object
    new: object


def foresee(memo: Memo, changes: Sequence[Change]) -> list[Revision]:
    """Asked before the commit, of a new post or a like."""
    for pair in pairwise(changes):
        match pair:
            case Put(Kind.POST, int(post), bytes(record)), Link(Relation.AUTHORED):
                return [Revision(memo.cards, post, None, decode(record, type=Card))]
    match changes:
        case [Link(Relation.LIKE, user, post)]:
            return _liking(memo, user, post)
    return []


def _liking(memo: Memo, user: int, post: int) -> list[Revision]:
    """Only if the user's marks show that the like is a new one."""
    card, marks = memo.cards.held(post), memo.marks.held(user)
    if not card or not marks or post <= marks.floor or post in marks.liked or len(marks.liked) >= 2 * RECENT_MARKS:
        return []
    return [
        Revision(memo.cards, post, card, replace(card, likes=card.likes + 1)),
        Revision(memo.marks, user, marks, replace(marks, liked=marks.liked | {post})),
    ]


def standing(revisions: list[Revision]) -> list[Revision]:
    """Asked after the commit. None stands if another commit has touched one of the values meanwhile."""
    return revisions if all(each.table.held(each.key) is each.old for each in revisions) else []
