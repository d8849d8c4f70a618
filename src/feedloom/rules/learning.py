"""From served pages and what followed them to engagement rates, a model, and its grades."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from feedloom.model.errors import Refused
from feedloom.model.ids import ms_of
from feedloom.model.ranking import FEATURES, LEARNED, Engagement, Served
from feedloom.rules.ranking import Matrix, unpack

Vector = NDArray[Any]

CREDIT_MS = 3_600_000
HELD_OUT = 0.2
FEWEST_PAGES = 50
DEPTH = 20

_SPOKEN_FOR = [FEATURES.index("engaged"), FEATURES.index("own")]


class Outcome(Struct, frozen=True, gc=False):
    page: Served
    engaged: set[int]


class Grades(Struct, frozen=True):
    """Means over pages."""

    auc: float
    ndcg: float


class Training(Struct, frozen=True):
    weights: dict[str, float]
    pages: int
    held_out: int
    split: int  # the held-out pages were served from this time on
    trained: Grades
    current: Grades


class _Example(Struct, frozen=True, gc=False):
    at: int
    features: Matrix
    places: Vector
    labels: Vector


def credit(pages: Iterable[Served], engagements: Iterable[Engagement]) -> list[Outcome]:
    """For one user. An act goes to the last page that showed its post before it, if that was within `CREDIT_MS`."""
    outcomes = [Outcome(page, set()) for page in sorted(pages, key=lambda page: -page.at)]
    showing = defaultdict[int, list[Outcome]](list)
    for outcome in outcomes:
        for post in outcome.page.posts:
            showing[post].append(outcome)
    for act in engagements:
        last = next((each for each in showing[act.post] if each.page.at <= ms_of(act.at)), None)
        if last and ms_of(act.at) - last.page.at <= CREDIT_MS:
            last.engaged.add(act.post)
    return outcomes


def rates_by_arm(outcomes: Iterable[Outcome]) -> dict[str, list[float]]:
    """For each user, the share of the posts shown to them that they engaged with."""
    tallies = defaultdict[tuple[str, int], tuple[set[int], set[int]]](lambda: (set(), set()))
    for outcome in outcomes:
        shown, engaged = tallies[outcome.page.arm, outcome.page.user]
        shown.update(outcome.page.posts)
        engaged.update(outcome.engaged)
    rates = defaultdict[str, list[float]](list)
    for (arm, _), (shown, engaged) in sorted(tallies.items()):
        rates[arm].append(len(engaged) / len(shown))
    return dict(rates)


def train(outcomes: Iterable[Outcome], current: Sequence[float]) -> Training:
    """Fit on the earlier pages, and grade both models on the later ones."""
    examples = sorted(filter(None, map(_example, outcomes)), key=lambda example: example.at)
    if len(examples) < FEWEST_PAGES:
        raise Refused(
            f"training needs {FEWEST_PAGES} logged pages of the ranked feed on which the reader liked, answered or "
            f"reposted some of the posts, and there are {len(examples)}"
        )
    cut = int(len(examples) * (1 - HELD_OUT))
    earlier, later = examples[:cut], examples[cut:]
    weights = _fit(earlier, current)
    named = dict(zip(FEATURES, weights, strict=True))
    return Training(named, cut, len(later), later[0].at, _grade(later, weights), _grade(later, current))


def ndcg(gains: Sequence[float] | Vector, among: Sequence[float] | Vector) -> float:
    """The worth of the first `DEPTH` gains as ordered, against the best that could be picked from `among`."""

    def worth(ordered: Sequence[float] | Vector) -> float:
        top = np.asarray(ordered[:DEPTH], float)
        return float((top / np.log2(np.arange(len(top)) + 2)).sum())

    return worth(gains) / worth(np.sort(among)[::-1])


def _example(outcome: Outcome) -> _Example | None:
    """A page teaches something only if the reader preferred some of the posts that were open to them to others."""
    page, features = outcome.page, unpack(outcome.page.features)
    places = np.flatnonzero(~features[:, _SPOKEN_FOR].any(axis=1))
    labels = np.array([page.posts[place] in outcome.engaged for place in places], bool)
    if labels.all() or not labels.any():
        return None
    return _Example(page.at, features[places, :LEARNED], places + page.offset, labels)


def _fit(examples: Sequence[_Example], current: Sequence[float]) -> list[float]:
    """Logistic regression on how each post differs from its page, so that eager readers pass for no feature.

    The place on the page is fitted too and then left out: otherwise whatever the current model puts first would
    take the credit for being first.
    """
    try:
        from sklearn.linear_model import LogisticRegression
    except ModuleNotFoundError:
        raise Refused("scikit-learn is missing: install Feedloom with its [train] extra") from None

    tables = [np.column_stack([each.features, np.log1p(each.places, dtype=np.float32)]) for each in examples]
    rows = np.vstack([table - table.mean(axis=0) for table in tables])
    fitted = LogisticRegression(max_iter=1_000).fit(rows, np.concatenate([each.labels for each in examples]))
    # The log says nothing about a feature that never varied, so that one keeps its weight.
    learned = np.where(np.abs(rows).max(axis=0)[:LEARNED] > 1e-4, fitted.coef_[0][:LEARNED], current[:LEARNED])
    return [*(round(float(weight), 4) for weight in learned), *current[LEARNED:]]


def _grade(examples: Sequence[_Example], weights: Sequence[float]) -> Grades:
    aucs, ndcgs = [], []
    for example in examples:
        scores, labels = (example.features * weights[:LEARNED]).sum(axis=1), example.labels
        aucs.append((np.sign(scores[labels, None] - scores[~labels]).mean() + 1) / 2)
        ndcgs.append(ndcg(labels[np.argsort(-scores, kind="stable")], labels))
    return Grades(fmean(aucs), fmean(ndcgs))
