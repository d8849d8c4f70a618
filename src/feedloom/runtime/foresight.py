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
    """Asked before the commit. The answer stands if every old value is still held after it."""
    for pair in pairwise(changes):
        match pair:
            case Put(Kind.POST, int(post), bytes(record)), Link(Relation.AUTHORED):
                return [Revision(memo.cards, post, None, decode(record, type=Card))]
    match changes:
        case [Link(Relation.LIKE, user, post)]:
            card, marks = memo.cards.held(post), memo.marks.held(user)
            if (
                card
                and marks
                and post > marks.floor
                and post not in marks.liked
                and len(marks.liked) < 2 * RECENT_MARKS
            ):
                return [
                    Revision(memo.cards, post, card, replace(card, likes=card.likes + 1)),
                    Revision(memo.marks, user, marks, replace(marks, liked=marks.liked | {post})),
                ]
    return []


def standing(revisions: list[Revision]) -> list[Revision]:
    return revisions if all(each.table.held(each.key) is each.old for each in revisions) else []
