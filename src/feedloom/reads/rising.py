"""The trends of one place, worked out from its buckets: sketches nominate, and the posts as they are now decide."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from datasketches import count_min_sketch
from msgspec import Struct

from feedloom.rules import buckets
from feedloom.rules.buckets import Bucket
from feedloom.rules.topics import topics, wording
from feedloom.rules.trends import (
    HOUR,
    LEAST_AUTHORS,
    WINDOWS,
    Growth,
    Slot,
    Trend,
    best_name,
    original_voices,
    past_slots,
    window_slots,
    without_overlaps,
)

MOST_TRENDS = 50
_MOST_CHECKS = 400
_POSTS_CHECKED = 48


class Source(Protocol):
    """A slot without a post is left out of an answer."""

    async def buckets(self, slots: Sequence[Slot]) -> dict[Slot, Bucket]: ...

    async def sketches(self, slots: Sequence[Slot]) -> dict[Slot, count_min_sketch]: ...

    async def public_texts(self, posts: Sequence[int]) -> list[str | None]:
        """None for a post that is deleted or that not everyone may see."""


class _Window(Struct, frozen=True):
    buckets: list[Bucket]
    growth: Growth


class _Evidence(Struct, frozen=True):
    name: str
    standing: float
    """The share of the sampled posts that are still public and still on the topic."""
    original: float
    """What is left of those when copies are discounted."""


async def rising(source: Source, place: str, now: int) -> list[Trend]:
    windows = await _windows(source, place, now)
    nominees = []
    for window in windows:
        for count, topic in enumerate(buckets.candidates(window.buckets, LEAST_AUTHORS)):
            if bound := _score(window, topic, window.growth.now[topic], name="#"):
                nominees.append((bound, topic, window))
            if count % 500 == 0:
                await asyncio.sleep(0)
    nominees.sort(key=lambda nominee: (-nominee[0], nominee[1]))

    found: dict[str, Trend] = {}
    names: dict[str, str] = {}
    readings: dict[int, tuple[dict[str, str], str | None]] = {}
    checks = 0
    for bound, topic, window in nominees:
        if checks == _MOST_CHECKS or sum(trend.score > bound for trend in found.values()) >= MOST_TRENDS:
            break
        await asyncio.sleep(0)
        sample = buckets.sample(window.buckets, topic)
        authors = sample.authors if sample.uses is not None else min(sample.authors, window.growth.now[topic])
        to_beat = found[topic].score if topic in found else 0
        if _score(window, topic, authors, names.get(topic, "#")) <= to_beat:
            continue
        checks += 1
        if evidence := await _evidence(source, topic, sample.posts[:_POSTS_CHECKED], readings):
            names[topic] = evidence.name
            if (
                value := _score(window, topic, authors * evidence.standing, evidence.name, evidence.original)
            ) > to_beat:
                uses = buckets.sample(windows[-1].buckets, topic).uses or windows[-1].growth.now[topic]
                found[topic] = Trend(evidence.name, round(max(uses, authors) * evidence.standing), value)
    return sorted(without_overlaps(list(found.values())), key=lambda trend: -trend.score)[:MOST_TRENDS]


def _score(window: _Window, topic: str, authors: float, name: str, original: float = 1) -> float:
    return window.growth.score(topic, authors, authors * original, is_word=name[0] not in "#@")


async def _windows(source: Source, place: str, now: int) -> list[_Window]:
    """Those that have any post, shortest first."""
    slots = {length: window_slots(place, length, now) for length in WINDOWS}
    present = await source.buckets(sorted({slot for window in slots.values() for slot in window}))
    pasts = {length: past_slots(window) for length, window in slots.items() if present.keys() & window}
    past = await source.sketches(sorted({slot for same, before in pasts.values() for slot in same + before}))
    windows = []
    for length, (same, before) in pasts.items():
        await asyncio.sleep(0)
        held = [present[slot] for slot in slots[length] if slot in present]
        usual, earlier = ([past[slot] for slot in each if slot in past] for each in (same, before))
        counts = [bucket.counts for bucket in held]
        current, same_hours, lately = (buckets.summed(each, same[0].width) for each in (counts, usual, usual + earlier))
        windows.append(_Window(held, Growth(length, current, same_hours, len(usual) * HOUR, lately)))
    return windows


async def _evidence(
    source: Source, topic: str, posts: list[int], readings: dict[int, tuple[dict[str, str], str | None]]
) -> _Evidence | None:
    unread = [post for post in posts if post not in readings]
    for post, text in zip(unread, await source.public_texts(unread), strict=True):
        readings[post] = (topics(text), wording(text)) if text else ({}, None)
    standing = [readings[post] for post in posts if topic in readings[post][0]]
    if not standing:
        return None
    name = best_name([spellings[topic] for spellings, _ in standing])
    return _Evidence(name, len(standing) / len(posts), original_voices(words for _, words in standing) / len(standing))
