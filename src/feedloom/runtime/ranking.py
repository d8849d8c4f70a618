"""What one process holds for the ranked feed."""

import asyncio
import random
from collections import deque
from dataclasses import dataclass, field
from math import exp
from typing import Any

from feedloom.model.ranking import Plan, Served

MOST_UNWRITTEN = 5_000
PAGES_A_SCROLL = 5  # on average; this bounds the log even when a client asks for a logged scroll's pages without end


@dataclass(slots=True)
class _Hourly:
    """A count that fades, so that it stands for about the last hour."""

    count: float = 0
    faded: int = 0

    def at(self, now: int) -> float:
        self.count *= exp((self.faded - now) / 3_600_000)
        self.faded = now
        return self.count


@dataclass(slots=True)
class Ranker:
    plan: Plan
    overdue: set[asyncio.Task[Any]] = field(default_factory=set)  # rankings that go on past their budget
    unwritten: deque[Served] = field(default_factory=lambda: deque(maxlen=MOST_UNWRITTEN))
    _scrolls: _Hourly = field(default_factory=_Hourly)
    _pages: _Hourly = field(default_factory=_Hourly)

    def sample(self, now: int, per_hour: int) -> bool:
        """Whether to log a new scroll: every one on a quiet site, and on a busy one about `per_hour` at random."""
        self._scrolls.count = self._scrolls.at(now) + 1
        return random.random() * self._scrolls.count < per_hour

    def log(self, page: Served, per_hour: int) -> None:
        if self._pages.at(page.at) < PAGES_A_SCROLL * per_hour:
            self._pages.count += 1
            self.unwritten.append(page)
