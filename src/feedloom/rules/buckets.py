"""A minute or an hour of posts in bounded memory: how many authors used each topic, and a sample of them.

Count-Min gives the count of any topic, heavy hitters say which to ask about, and the sample lets a reader check a
candidate against the posts as they are now. A topic's sample is its authors with the lowest hashes, so it is the same
whichever worker saw which post, however often and in whatever order.
"""

import statistics
import zlib
from collections.abc import Iterable, Sequence
from typing import Self

import msgspec
import numpy as np
from datasketches import count_min_sketch, frequent_items_error_type, frequent_strings_sketch
from numpy.typing import NDArray

from feedloom.rules.topics import topics

Numbers = NDArray[np.integer]

_ROWS, _LOG_HITTERS = 3, 12
_MOST_SAMPLED = 16_000
_MOST_REMEMBERED = 10_000
_LOW = 2**32 - 1
_UNUSED_KEYS = [f" {n}" for n in range(15)]


class Voice(msgspec.Struct, frozen=True):
    """One post, read once for all the buckets that count it."""

    post_id: int
    version: int
    """Differs between posts, and between the edits of one."""
    topics: dict[int, str]
    entries: list[int]
    """For each topic, its hash and then the author's, 32 bits each."""


def voice(post_id: int, author_id: int, text: str) -> Voice:
    hashed = {zlib.crc32(topic.encode()): topic for topic in topics(text)}
    author = _scramble(author_id)
    version = post_id ^ zlib.crc32(text.encode(errors="replace")) << 31
    return Voice(post_id, version, hashed, [topic << 32 | author for topic in hashed])


def _scramble(number: int) -> int:
    mixed = number * 0x9E3779B97F4A7C15 % 2**64
    return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64 >> 32


class Counts:
    """Uses of each topic. An author's repeats within one bucket are one use."""

    def __init__(self, sketch: count_min_sketch) -> None:
        self.sketch = sketch
        self.total: float = sketch.total_weight
        # Count-Min only overcounts, and by about as much as it reports for keys that nobody used.
        self._noise = statistics.median(sketch.get_estimate(key) for key in _UNUSED_KEYS)

    def __getitem__(self, topic: str) -> float:
        return float(max(self.sketch.get_estimate(topic) - self._noise, 0))

    def at_most(self, topic: str) -> float:
        return float(self.sketch.get_estimate(topic))


def summed(sketches: Iterable[count_min_sketch], width: int) -> Counts:
    total = count_min_sketch(_ROWS, width)
    for sketch in sketches:
        total.merge(sketch)
    return Counts(total)


class StoredCounts(msgspec.Struct, frozen=True):
    packed: bytes
    format: int = 1

    def sketch(self) -> count_min_sketch:
        return count_min_sketch.deserialize(zlib.decompress(self.packed))


class StoredDetail(msgspec.Struct, frozen=True):
    """The arrays are little-endian."""

    hitters: bytes
    entries: bytes = b""
    posts: bytes = b""
    seen: bytes = b""
    depth: int = 512
    format: int = 1


_NO_DETAIL = StoredDetail(zlib.compress(frequent_strings_sketch(_LOG_HITTERS).serialize()))


class Bucket:
    def __init__(self, counts: count_min_sketch, detail: StoredDetail | None) -> None:
        detail = detail or _NO_DETAIL
        self.counts = counts
        self.hitters = frequent_strings_sketch.deserialize(zlib.decompress(detail.hitters))
        self._entries: Numbers = np.frombuffer(detail.entries, "<u8")  # sorted, so a topic's authors lie together
        self._posts: Numbers = np.frombuffer(detail.posts, "<u8")
        self._seen: Numbers = np.frombuffer(detail.seen, "<u8")
        self._depth = detail.depth  # authors sampled for a topic; halved whenever the sample outgrows its bound

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(count_min_sketch(_ROWS, width), None)

    def add(self, voices: Sequence[Voice]) -> bool:
        """Count the posts not counted already, and say whether there were any."""
        by_version = {each.version: each for each in voices}
        versions = np.fromiter(by_version, "<u8")
        versions = versions[~_among(versions, np.sort(self._seen))]
        if not len(versions):
            return False
        self._seen = np.concatenate([self._seen, versions])[-_MOST_REMEMBERED:]
        names: dict[int, str] = {}
        listed: list[int] = []
        fresh = [by_version[version] for version in versions.tolist()]
        for each in fresh:
            names |= each.topics
            listed += each.entries
        entries, first = np.unique(np.array(listed, "<u8"), return_index=True)
        posts = np.repeat(np.array([each.post_id for each in fresh], "<u8"), [len(each.entries) for each in fresh])
        new = ~_among(entries, self._entries)
        entries, posts = entries[new], posts[first][new]
        hashes, uses = np.unique(entries >> 32, return_counts=True)
        count, nominate = self.counts.update, self.hitters.update
        for name, used in zip(map(names.__getitem__, hashes.tolist()), uses.tolist(), strict=True):
            count(name, float(used))  # an int here takes the binding seven times as long
            nominate(name, used)
        places = np.searchsorted(self._entries, entries)
        self._entries, self._posts = np.insert(self._entries, places, entries), np.insert(self._posts, places, posts)
        if len(self._entries) > 2 * _MOST_SAMPLED:
            self._trim()
        return True

    def sample(self, topic: str) -> tuple[Numbers, Numbers, int]:
        """Author hashes, a post of each, and the hash up to which no author is left out."""
        low = zlib.crc32(topic.encode()) << 32
        start, end = self._entries.searchsorted(np.array([low, low | _LOW], "<u8")).tolist()
        end = min(end, start + self._depth)
        authors = self._entries[start:end] & _LOW
        return authors, self._posts[start:end], int(authors[-1]) if end - start == self._depth else _LOW

    def _trim(self) -> None:
        if len(self._entries) <= _MOST_SAMPLED:
            return
        hashes = self._entries >> 32
        heavy = np.array([zlib.crc32(topic.encode()) for topic in _heaviest(self.hitters)], "<u8")
        _, starts, sizes = np.unique(hashes, return_index=True, return_counts=True)
        place = np.arange(len(hashes)) - np.repeat(starts, sizes)
        wanted = np.repeat(_among(hashes[starts], np.sort(heavy)), sizes)
        while np.count_nonzero(keep := wanted & (place < self._depth)) > _MOST_SAMPLED:
            self._depth //= 2
        self._entries, self._posts = self._entries[keep], self._posts[keep]

    def stored(self) -> tuple[StoredCounts, StoredDetail]:
        self._trim()
        counts, hitters = (zlib.compress(sketch.serialize(), 1) for sketch in (self.counts, self.hitters))
        entries, posts, seen = (array.astype("<u8").tobytes() for array in (self._entries, self._posts, self._seen))
        return StoredCounts(counts), StoredDetail(hitters, entries, posts, seen, self._depth)


def candidates(buckets: Iterable[Bucket], least: int) -> list[str]:
    """Heavy hitters of the buckets taken together, with at least so many uses."""
    merged = frequent_strings_sketch(_LOG_HITTERS + 1)
    for bucket in buckets:
        merged.merge(bucket.hitters)
    return _heaviest(merged, least)


def _heaviest(hitters: frequent_strings_sketch, least: int = 1) -> list[str]:
    rows = hitters.get_frequent_items(frequent_items_error_type.NO_FALSE_NEGATIVES, 1)
    return [topic for topic, _, at_least, _ in rows if at_least >= least]


class Sample(msgspec.Struct, frozen=True):
    authors: float
    """Distinct over all the buckets."""
    posts: list[int]
    """One for each sampled author; any first few are a fair sample too."""
    uses: int | None
    """Known only while the sample holds every author."""


def sample(buckets: Sequence[Bucket], topic: str) -> Sample:
    """Of two posts by one author, the one in the earlier of `buckets` is taken."""
    parts = [bucket.sample(topic) for bucket in buckets]
    limit = min(part[2] for part in parts)
    every, posts = np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
    authors, first = np.unique(every, return_index=True)
    fair = first[authors <= limit]
    whole = limit == _LOW
    return Sample(
        len(fair) if whole else (len(fair) - 1) * _LOW / max(limit, 1),
        posts[fair].tolist(),
        len(every) if whole else None,
    )


def _among(values: Numbers, ordered: Numbers) -> NDArray[np.bool_]:
    return ordered.searchsorted(values, "right") > ordered.searchsorted(values, "left")
