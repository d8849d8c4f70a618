"""Cursors. Each marks the last entry consumed, shown or hidden, so it holds however the list changes."""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence

from msgspec import Struct

from feedloom.model.errors import Invalid
from feedloom.model.ids import MAX_ID, parse_id

REMEMBERED = 64
_FOREIGN = "not a cursor that this list gave out"


class Scroll(Struct, frozen=True, gc=False):
    """A walk into the past."""

    before: int = MAX_ID
    reposted: Sequence[int] = ()  # posts shown as reposts, which must not be shown again; the latest comes last

    def __str__(self) -> str:
        # A repost is newer than its post, so a post that the walk has passed cannot come up again.
        ahead = self.reposted and [post for post in self.reposted if post < self.before][-REMEMBERED:]
        return f"{self.before}.{_pack(ahead)}" if ahead else str(self.before)


class Poll(Struct, frozen=True, gc=False):
    """A walk towards the present. Ids are not commit order, so what lies above `settled` is looked at again."""

    settled: int
    after: int  # beyond `settled` only between the pages of one poll
    shown: Sequence[int] = ()  # entries above `settled` that need no repeating

    def __str__(self) -> str:
        ahead = self.shown and sorted([entry for entry in self.shown if entry > self.settled])[:REMEMBERED]
        return f"s{self.settled}.{self.after - self.settled}.{_pack(ahead)}"


_FROM_THE_TOP = Scroll()


def parse_position(text: str | None, start: int = MAX_ID) -> int:
    return parse_part(text) if text else start


def parse_scroll(text: str | None) -> Scroll:
    if not text:
        return _FROM_THE_TOP
    before, _, reposted = text.partition(".")
    return Scroll(parse_part(before), _unpack(reposted, "cursor"))


def is_poll(text: str | None) -> bool:
    return text is not None and text.startswith("s")


def parse_poll(text: str, field: str) -> Poll:
    """A `sinceCursor`, or a bare post id."""
    first, _, rest = text.removeprefix("s").partition(".")
    lead, _, shown = rest.partition(".")
    settled = parse_part(first, field)
    return Poll(settled, min(settled + parse_part(lead or "0", field), MAX_ID), _unpack(shown, field))


def parse_part(text: str, field: str = "cursor") -> int:
    if (number := parse_id(text)) is None:
        raise Invalid(_FOREIGN, field)
    return number


def _pack(ids: Sequence[int]) -> str:
    return urlsafe_b64encode(struct.pack(f"<{len(ids)}q", *ids)).decode().rstrip("=") if ids else ""


def _unpack(text: str, field: str) -> Sequence[int]:
    try:
        return [entry for (entry,) in struct.iter_unpack("<q", urlsafe_b64decode(text + "=="))]
    except (ValueError, struct.error):
        raise Invalid(_FOREIGN, field) from None
