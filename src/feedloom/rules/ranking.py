"""Features, scores and the order of a ranked scroll."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence, Set
from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray

from feedloom.model.ids import EPOCH_MS
from feedloom.model.ranking import FEATURES, History, Pace
from feedloom.model.views import Entry

Matrix = NDArray[np.float32]

MOST_IN_A_WINDOW = 4
WINDOW = 20
OWN_POST_HOURS = 5 / 60

_HOUR_MS = 3_600_000
_STRANGERS = (0.0, 0.0, 0.0)


def features_of(
    entries: Sequence[Entry], viewer: int, now: int, history: History, paces: Mapping[int, Pace], engaged: Set[int]
) -> Matrix:
    """A row for each entry and a column for each of `FEATURES`. `repeat` is left for `rank` to fill in."""
    known = history.authors.get
    facts = [
        (
            *(entry.id >> 22, post.id >> 22, pace.since, pace.posts),
            *(post.likes, post.replies, post.reposts),
            *(known(post.author) or known(sender) or _STRANGERS),
            *(bool(post.media), "://" in post.text, post.reply_to > 0, entry.reposter is not None),
            *(post.id in engaged, post.author == viewer),
        )
        for entry in entries
        for post, sender in [(entry.post, entry.sender)]
        for pace in [paces[sender]]
    ]
    times, sent, counts, affinity, flags, own = np.split(np.array(facts, float).reshape(-1, 16), [3, 4, 7, 10, 15], 1)
    age, post_age, pace_age = np.split(np.maximum(now - times - (EPOCH_MS, EPOCH_MS, 0), 0) / _HOUR_MS, 3, 1)
    # The hours added below keep a first like, or a first post, from passing for a high rate.
    amounts = np.hstack([age, counts / (post_age + 2), affinity, 24 * sent / (pace_age + 24)])
    columns = [np.log1p(amounts), flags, own * (post_age < OWN_POST_HOURS), np.zeros_like(own)]
    return np.hstack(columns).astype(np.float32)


def rank(entries: Sequence[Entry], features: Matrix, weights: Sequence[float]) -> list[int]:
    """The places of the entries, best first. Fills in the `repeat` column. Ties keep the order that they came in."""
    voices = _voices(entries)
    better = Counter[int]()
    repeats = [0] * len(entries)
    for place in _best_first(features, weights):
        repeats[place] = better[voices[place]]
        better[voices[place]] += 1
    features[:, FEATURES.index("repeat")] = np.log1p(repeats)
    order = _best_first(features, weights)
    return [order[each] for each in spread([voices[place] for place in order])]


def spread(voices: Sequence[int]) -> list[int]:
    """Places in order, but that no voice gets over `MOST_IN_A_WINDOW` of any `WINDOW` while another has room."""
    queues = defaultdict[int, deque[int]](deque)
    for place, voice in enumerate(voices):
        queues[voice].append(place)
    slots = defaultdict[int, list[int]](list)
    ready = [queue.popleft() for queue in queues.values()]  # rising, and so a heap
    resting: list[tuple[int, int]] = []
    order = []
    for slot in range(len(voices)):
        while resting and (resting[0][0] <= slot or not ready):
            heappush(ready, heappop(resting)[1])
        order.append(place := heappop(ready))
        if queue := queues[voices[place]]:
            taken = slots[voices[place]]
            taken.append(slot)
            free_at = taken[-MOST_IN_A_WINDOW] + WINDOW if len(taken) >= MOST_IN_A_WINDOW else 0
            heappush(resting, (free_at, queue.popleft()))
    return order


def pack(features: Matrix) -> bytes:
    return features.astype("<f4").tobytes()


def unpack(packed: bytes) -> Matrix:
    return np.frombuffer(packed, "<f4").reshape(-1, len(FEATURES))


def _best_first(features: Matrix, weights: Sequence[float]) -> list[int]:
    # Not a matrix product: BLAS may round equal rows differently, and would wake its threads for so little.
    places: list[int] = np.argsort(-(features * weights).sum(axis=1), kind="stable").tolist()
    return places


def _voices(entries: Sequence[Entry]) -> list[int]:
    """Whom each entry counts against: for a repost, whichever of its author and its reposter is heard more."""
    pairs = [(entry.author.id, entry.sender) for entry in entries]
    heard = Counter([user for pair in pairs for user in pair])
    return [author if heard[author] > heard[sender] else sender for author, sender in pairs]
