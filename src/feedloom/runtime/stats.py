"""What this process counts. Plain numbers, since a metrics library's counters would cost a tenth of a home page."""

from bisect import bisect_left
from dataclasses import dataclass

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


@dataclass(slots=True)
class Stats:
    """Totals since this process started."""

    reads: int = 0
    posts: int = 0
    deliveries: int = 0
    rebuilds: int = 0
    partial_pages: int = 0
    ranked_pages: int = 0
    rank_fallbacks: int = 0
    pages_logged: int = 0
    timelines_shed: int = 0
    dead_letters: int = 0


class Latencies(dict[tuple[str, int], list[float]]):
    """By route and status: how many requests fell in each bucket and past the last, then their seconds in all."""

    def add(self, route: str, status: int, seconds: float) -> None:
        if (counts := self.get((route, status))) is None:
            counts = self[route, status] = [0] * (len(BUCKETS) + 2)
        counts[bisect_left(BUCKETS, seconds)] += 1
        counts[-1] += seconds
