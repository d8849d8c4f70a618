"""Every process's numbers. Each leaves its own in the shared cache, so any server can answer for all, workers too."""

import os
import socket
from contextlib import suppress
from dataclasses import asdict

from msgspec import Struct, msgpack

from feedloom.model.errors import Unavailable
from feedloom.runtime.context import Context

SHARE_SECONDS = 2


class Report(Struct, frozen=True):
    process: str
    totals: dict[str, int]
    caches: dict[str, tuple[int, int]]  # hits and misses
    latencies: list[tuple[str, int, list[float]]]


def own_report(ctx: Context) -> Report:
    return Report(
        f"{socket.gethostname()}:{os.getpid()}",
        asdict(ctx.stats),
        {name: (table.lookups - table.misses, table.misses) for name, table in ctx.memo.tables.items()},
        [(*labels, counts) for labels, counts in ctx.latencies.items()],
    )


async def share_report(ctx: Context) -> None:
    await ctx.cache.put({f"report:{ctx.node.number}": msgpack.encode(own_report(ctx))}, 5 * SHARE_SECONDS)


async def all_reports(ctx: Context) -> list[Report]:
    """Our own is shared first. Otherwise the next scrape, at another server, could see our totals go down."""
    reports = [own_report(ctx)]
    with suppress(Unavailable):
        await share_report(ctx)
        shared = await ctx.cache.get([f"report:{number}" for number in await ctx.node.others()])
        reports += [msgpack.decode(report, type=Report) for report in shared if report]
    return reports
