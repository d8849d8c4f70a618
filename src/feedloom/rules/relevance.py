"""The order of `top` search results. Engines only nominate candidates, so that they all rank alike."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from feedloom.model.ids import ms_of
from feedloom.model.search import Document
from feedloom.model.views import Entry, Viewer
from feedloom.rules.words import stem, stop_words

# In a text this short, repeating a word or being shorter says little: both are set well below BM25's usual values.
_K1, _B, _TYPICAL_LENGTH = 0.5, 0.2, 15
LEADERS, _RELATED_WORDS, _LEAST_AGREEMENT = 20, 10, 3.0
_HALF_LIFE_MS = 86_400_000


class Candidate(Struct, frozen=True):
    document: Document
    leads: bool
    """It matches more fully than those that do not lead."""
    boost: float


def rarity(documents: int, holding: int) -> float:
    return math.log(1 + (max(documents - holding, 0) + 0.5) / (holding + 0.5))


def candidate(viewer: Viewer, entry: Entry, document: Document, followers: int, now: int, leads: bool) -> Candidate:
    """The boost runs from 1 to 1.5 × 1.6 × 1.3 × 1.3. It cannot reach 0, so relevance still orders old posts."""
    post, author = entry.post, entry.author
    recency = 1 + 0.5 * 0.5 ** (max(now - ms_of(post.id), 0) / _HALF_LIFE_MS)
    engagement = 1 + 0.6 * _saturating(post.likes + 2 * post.reposts + post.replies, half=10)
    authority = 1 + 0.2 * _saturating(followers, half=1000) + 0.1 * author.verified
    closeness = 1.3 if author.id in viewer.following or author.id == viewer.id else 1
    return Candidate(document, leads, recency * engagement * authority * closeness)


def rank(candidates: Sequence[Candidate], rarities: Mapping[str, float]) -> list[int]:
    """Ids: those that lead first; then by relevance × boost; then newest first."""
    relevance = {each.document.id: _bm25(each.document.stems, rarities) for each in candidates}
    if len(rarities) > 1 and len(candidates) > LEADERS:
        best = sorted(candidates, key=lambda each: (each.leads, relevance[each.document.id], each.document.id))[::-1]
        related = _related([each.document for each in best], rarities)
        for each in candidates:
            relevance[each.document.id] *= 1 + sum(related[word] for word in related if word in each.document.stems)
    keys = [(each.leads, relevance[each.document.id] * each.boost, each.document.id) for each in candidates]
    return [key[-1] for key in sorted(keys, reverse=True)]


def _saturating(count: int, half: int) -> float:
    return math.log1p(count) / (math.log1p(count) + math.log1p(half))


def _bm25(stems: list[str], rarities: Mapping[str, float]) -> float:
    if not rarities:
        return 1
    damping = _K1 * (1 - _B + _B * len(stems) / _TYPICAL_LENGTH)
    return sum(weight * (n := stems.count(word)) * (_K1 + 1) / (n + damping) for word, weight in rarities.items())


def _related(ranked: list[Document], asked: Mapping[str, float]) -> dict[str, float]:
    """Other words that the best matches share, with weights that sum to at most 1 (pseudo-relevance feedback).

    Copies of a text have one say between them.
    """
    leaders = list({frozenset(each.stems): each for each in ranked[: 3 * LEADERS]}.values())[:LEADERS]
    counts: Counter[str] = Counter()
    for each in leaders:
        dull = {stem(word) for word in stop_words(each.words)}.union(asked)
        counts.update(sorted(set(each.stems) - dull))
    shares = {word: count / LEADERS for word, count in counts.most_common(_RELATED_WORDS) if count > 1}
    total = max(sum(shares.values()), _LEAST_AGREEMENT)
    return {word: share / total for word, share in shares.items()}
