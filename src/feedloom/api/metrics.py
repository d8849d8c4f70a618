"""Prometheus metrics."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from litestar import Response, get
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from feedloom.api.call import Call
from feedloom.consumers import GROUPS
from feedloom.model.errors import Unavailable
from feedloom.ports.store import Backlog
from feedloom.reads.metrics import Report, all_reports
from feedloom.runtime.stats import BUCKETS


@dataclass
class _Scrape:
    reports: list[Report]
    backlogs: dict[str, Backlog]
    now: int

    def collect(self) -> Iterator[Metric]:
        count = GaugeMetricFamily("feedloom_backlog_events", "Events not yet applied", labels=["group"])
        lag = GaugeMetricFamily("feedloom_lag_seconds", "The age of the oldest of them", labels=["group"])
        for group, backlog in self.backlogs.items():
            count.add_metric([group], backlog.count)
            lag.add_metric([group], backlog.lag_seconds(self.now))
        yield from (count, lag)

        for name in self.reports[0].totals:
            total = CounterMetricFamily(f"feedloom_{name}", name.replace("_", " ").capitalize(), labels=["process"])
            for report in self.reports:
                total.add_metric([report.process], report.totals.get(name, 0))
            yield total

        lookups = CounterMetricFamily(
            "feedloom_cache_lookups", "In-process caches", labels=["process", "cache", "result"]
        )
        seconds = HistogramMetricFamily(
            "feedloom_request_seconds", "Time to answer", labels=["process", "route", "status"]
        )
        for report in self.reports:
            for cache, (hits, misses) in report.caches.items():
                lookups.add_metric([report.process, cache, "hit"], hits)
                lookups.add_metric([report.process, cache, "miss"], misses)
            for route, status, (*counts, spent) in report.latencies:
                buckets = list(zip([*map(str, BUCKETS), "+Inf"], accumulate(counts), strict=True))
                seconds.add_metric([report.process, route, str(status)], buckets, spent)
        yield from (lookups, seconds)


@get("/metrics", tags=["operation"], media_type="text/plain")
async def get_metrics(request: Call) -> Response[str]:
    """Admin key only. Covers every server and worker of the installation."""
    request.caller.require_admin()
    ctx, backlogs = request.ctx, {}
    with suppress(Unavailable):  # the other numbers matter most when the store is down
        for group in GROUPS:
            backlogs[group] = await ctx.log.backlog([group])
    text = generate_latest(_Scrape(await all_reports(ctx), backlogs, ctx.clock.now())).decode()
    return Response(text, headers={"Content-Type": CONTENT_TYPE_LATEST})
