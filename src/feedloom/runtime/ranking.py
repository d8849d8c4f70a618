"""What one process holds for the ranked feed."""

import asyncio
import random
from collections import deque
from dataclasses import dataclass, field
from math import exp
from typing import Any

from feedloom.model.ranking import Plan, Served

MOST_UNWRITTEN = 5_000


@dataclass(slots=True)
class Ranker:
    plan: Plan
    overdue: set[asyncio.Task[Any]] = field(default_factory=set)  # rankings that go on past their budget
    unwritten: deque[Served] = field(default_factory=lambda: deque(maxlen=MOST_UNWRITTEN))
    _scrolls: float = 0  # in about the last hour
    _counted: int = 0

    def sample(self, now: int, per_hour: int) -> bool:
        """Whether to log a new scroll: every one on a quiet site, and on a busy one about `per_hour` at random."""
        self._scrolls = self._scrolls * exp((self._counted - now) / 3_600_000) + 1
        self._counted = now
        return random.random() * self._scrolls < per_hour
