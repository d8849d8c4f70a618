from collections.abc import Awaitable, Callable
from typing import Literal

from feedloom.cli.running import with_context
from feedloom.consumers.caches import rebuild_counters, rebuild_timelines
from feedloom.consumers.features import rebuild_features
from feedloom.consumers.search import rebuild_search
from feedloom.consumers.trends import rebuild_trends
from feedloom.runtime.context import Context

Derived = Literal["search", "timelines", "counters", "trends", "features"]

REBUILDS: dict[Derived, Callable[[Context], Awaitable[None]]] = {
    "counters": rebuild_counters,
    "timelines": rebuild_timelines,
    "trends": rebuild_trends,
    "search": rebuild_search,
    "features": rebuild_features,
}


def rebuild(what: Derived | None = None, /) -> None:
    """Make derived data again from the store. Servers can keep running.

    Parameters
    ----------
    what
        Leave it out to rebuild everything.
    """

    async def run(ctx: Context) -> None:
        for name in [what] if what else REBUILDS:
            await REBUILDS[name](ctx)
            print(f"Rebuilt {name}")

    with_context(run)
