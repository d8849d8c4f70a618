"""What trends: a topic that more authors use now than its history would lead one to expect."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from feedloom.rules.buckets import Counts, Voice
from feedloom.rules.topics import key
from feedloom.rules.words import fold, plain

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
_DAYS = 7
HISTORY = _DAYS * DAY + 6 * HOUR
WINDOWS = {5 * MINUTE: 1.0, 15 * MINUTE: 0.9, HOUR: 0.6, 4 * HOUR: 0.2}
"""Each window's weight. A long one gathers more evidence, and would otherwise bury what has only just begun."""
_KEPT = {MINUTE: HOUR + 5 * MINUTE, HOUR: HISTORY}
"""How long after its start a bucket of each length is needed."""

LEAST_AUTHORS = 3
_LEAST_GROWTH = 3
_LEAST_SURPRISE = 5
# With no history, a word is taken to be one use in 150, as the commonest are; a tag, which is chosen, one in 20,000.
_USES_PER_WORD, _USES_PER_TAG = 150, 20_000
_PHRASE_SHARE = 0.7


class Slot(Struct, frozen=True, order=True):
    """Where a bucket lies in time and place. The world is the place ""."""

    place: str
    length: int
    start: int

    def __str__(self) -> str:
        return f"{self.length // MINUTE}:{self.start // self.length}:{self.place}"

    @property
    def expires(self) -> int:
        return self.start + _KEPT[self.length]

    @property
    def leaves_windows(self) -> int:
        """From then on only its counts are needed, for baselines."""
        return min(self.expires, self.start + max(WINDOWS) + HOUR)

    @property
    def width(self) -> int:
        """Of its Count-Min sketch."""
        return 1_024 if "/" in self.place else 2_048 if self.place else 4_096


class Trend(Struct, frozen=True, rename="camel"):
    name: str
    post_count: int
    score: float
    context: str = ""


class TrendRules(Struct, frozen=True, forbid_unknown_fields=True):
    """What the operator sets."""

    deny: list[str] = []
    categories: dict[str, list[str]] = {}


class Growth(Struct, frozen=True):
    """A window of one place, beside its past."""

    length: int
    now: Counts
    same_hours: Counts
    """The hours that the window touches, on each of the last seven days."""
    same_hours_length: int
    """Of those that had any post."""
    lately: Counts
    """Those hours and the day before the window: the fallback on day one, and in a community too small for hours."""

    def score(self, topic: str, authors: float, voices: float, is_word: bool) -> float:
        """0 for what chance explains. `voices` is the authors with copies discounted.

        Copies can bring a tag into the list, low down, but not each word of the text that they repeat.
        """
        expected, behind = self._expected(topic, is_word), voices if is_word else authors
        if behind < max(LEAST_AUTHORS, _LEAST_GROWTH * expected) or voices <= expected:
            return 0
        # The more that is said, the more topics get a chance at a fluke.
        if _surprise(behind, expected) < _LEAST_SURPRISE + math.log(self.now.total):
            return 0
        return WINDOWS[self.length] * _surprise(voices, expected)

    def _expected(self, topic: str, is_word: bool) -> float:
        """The topic's usual share of what is said now, or its usual number if that is more. Doubt counts against it."""
        usual, lately = self.same_hours.at_most(topic), self.lately.at_most(topic)
        share = max(
            usual / (self.same_hours.total + _USES_PER_WORD),
            (lately + math.sqrt(lately)) / (self.lately.total + _USES_PER_WORD),
            1 / (self.lately.total / 2 + _USES_PER_WORD) if is_word else 1 / (self.lately.total + _USES_PER_TAG),
        )
        return max(share * self.now.total, usual * self.length / max(self.same_hours_length, 1))


def _surprise(count: float, expected: float) -> float:
    """Log growth, weighted by how many are behind it: the Poisson log-likelihood ratio."""
    return count * math.log(count / expected) - count + expected


def original_voices(wordings: Iterable[str | None]) -> float:
    """n copies of one text count as √n: many people do pass on real news word for word."""
    copies = Counter(wordings)
    return copies.pop(None, 0) + sum(map(math.sqrt, copies.values()))


def best_name(spellings: Sequence[str]) -> str:
    """The commonest spelling; the hashtag, if a third of the authors wrote one."""
    tags = [name for name in spellings if name.startswith("#")]
    return Counter(sorted(tags if 3 * len(tags) >= len(spellings) else spellings)).most_common(1)[0][0]


def places(location: str) -> list[str]:
    """The world, the country and the city of `brazil/sao_paulo`."""
    name = plain(fold(location)).replace("\0", "")  # it becomes a key, and no SQL engine takes that character in one
    parts = [part for part in ("_".join(each.split()) for each in name.split("/")) if part][:2]
    return ["/".join(parts[:count]) for count in range(len(parts) + 1)]


def by_slot(posts: Iterable[tuple[int, str, Voice]], now: int) -> dict[Slot, list[Voice]]:
    """Sort posts, each with its time and location, into the buckets that count them and are still needed."""
    together = defaultdict(list)
    for at, location, voice in posts:
        together[at // MINUTE * MINUTE, location].append(voice)
    slots: dict[Slot, list[Voice]] = defaultdict(list)
    for (minute, location), voices in together.items():
        for place in places(location):
            for length in _KEPT:
                if (slot := Slot(place, length, minute // length * length)).expires > now:
                    slots[slot] += voices
    return slots


def window_slots(place: str, length: int, now: int) -> list[Slot]:
    """Newest first. The longest window is made of whole hours, so it starts within half an hour of where it should."""
    step = MINUTE if length <= HOUR else HOUR
    first = (now - length + step // 2) // step * step
    return [Slot(place, step, start) for start in range(now // step * step, first - 1, -step)]


def past_slots(window: Sequence[Slot]) -> tuple[list[Slot], list[Slot]]:
    """The same hours on the last seven days, and the other hours of the day before the window."""
    place, hours = window[0].place, sorted({slot.start // HOUR * HOUR for slot in window})
    same = [hour - days * DAY for hour in hours for days in range(1, _DAYS + 1)]
    before = [hour for hour in range(hours[0] - DAY, hours[0], HOUR) if hour not in same]
    return [Slot(place, HOUR, hour) for hour in same], [Slot(place, HOUR, hour) for hour in before]


def without_overlaps(trends: Sequence[Trend]) -> list[Trend]:
    """A phrase stands for its words when it is most of their use. Otherwise the word stands for its phrases."""
    by_key = {key(trend.name): trend for trend in trends}
    dropped = set()
    for phrase in (trend for trend in trends if " " in trend.name):
        words = [by_key[word] for word in map(key, phrase.name.split()) if word in by_key]
        covered = [word for word in words if phrase.post_count >= _PHRASE_SHARE * word.post_count]
        tagged = any(word.name.startswith("#") for word in covered)
        dropped.update([phrase] if tagged or len(covered) < len(words) else covered)
    return [trend for trend in trends if trend not in dropped]


def blend(by_place: Sequence[Sequence[Trend]]) -> list[Trend]:
    """Lists from the world down to the place asked for, which counts three times.

    Scores go in as logarithms, or the world's sheer size would drown any town.
    """
    blended: dict[str, Trend] = {}
    for depth, trends in enumerate(by_place):
        weight = 3 if 0 < depth == len(by_place) - 1 else 1
        for trend in trends:
            wider = blended.get(key(trend.name), Trend("", trend.post_count, 0))
            total = round(wider.score + weight * math.log1p(trend.score), 3)
            blended[key(trend.name)] = Trend(trend.name, max(wider.post_count, trend.post_count), total)
    return sorted(blended.values(), key=lambda trend: (-trend.score, not trend.name.startswith("#"), trend.name))


def curate(trends: Iterable[Trend], rules: TrendRules) -> list[Trend]:
    """Apply the operator's lists, by key, to each name and to the words of a phrase."""
    denied = set(map(key, rules.deny))
    categories = {key(name): category for category, names in rules.categories.items() for name in names}
    kept = []
    for trend in trends:
        keys = [key(name) for name in (trend.name, *trend.name.split())]
        if denied.isdisjoint(keys):
            context = next((categories[each] for each in keys if each in categories), "Trending")
            kept.append(Trend(trend.name, trend.post_count, trend.score, context))
    return kept
