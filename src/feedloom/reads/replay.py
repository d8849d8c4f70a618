"""Trends of a list of posts on its own clock, in memory, by the code that serves live ones."""

from bisect import bisect_left
from collections.abc import AsyncIterator, Sequence

from datasketches import count_min_sketch
from msgspec import Struct

from feedloom.reads.rising import rising
from feedloom.rules.buckets import Bucket, voice
from feedloom.rules.trends import Slot, Trend, TrendRules, blend, by_slot, curate, places

_SLICE = 2_000


class Said(Struct, frozen=True, gc=False):
    at: int
    author: int
    text: str
    location: str = ""


class _Recording:
    def __init__(self, posts: Sequence[Said]) -> None:
        self.posts = posts
        self.held: dict[Slot, Bucket] = {}

    async def buckets(self, slots: Sequence[Slot]) -> dict[Slot, Bucket]:
        return {slot: self.held[slot] for slot in slots if slot in self.held}

    async def sketches(self, slots: Sequence[Slot]) -> dict[Slot, count_min_sketch]:
        return {slot: self.held[slot].counts for slot in slots if slot in self.held}

    async def public_texts(self, posts: Sequence[int]) -> list[str | None]:
        return [self.posts[number].text for number in posts]


async def replay(
    posts: Sequence[Said], step: int, location: str = "", since: int = 0
) -> AsyncIterator[tuple[int, list[Trend]]]:
    """At each multiple of `step` milliseconds after `since`, the trends that the posts before it make."""
    if not posts:
        return
    recording = _Recording(posts := sorted(posts, key=lambda post: post.at))
    wanted, counted = places(location), 0
    for now in range((max(posts[0].at, since) // step + 1) * step, posts[-1].at + step + 1, step):
        due = bisect_left(posts, now, counted, key=lambda post: post.at)
        for start in range(counted, due, _SLICE):
            numbered = enumerate(posts[start : min(start + _SLICE, due)], start)
            heard = [(post.at, post.location, voice(number, post.author, post.text)) for number, post in numbered]
            for slot, voices in by_slot(heard, now).items():
                if slot.place in wanted:
                    if slot not in recording.held:
                        recording.held[slot] = Bucket.empty(slot.width)
                    recording.held[slot].add(voices)
        counted = due
        recording.held = {slot: held for slot, held in recording.held.items() if slot.expires > now}
        yield now, curate(blend([await rising(recording, place, now - 1) for place in wanted]), TrendRules())
