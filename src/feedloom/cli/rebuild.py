from collections.abc import Awaitable, Callable
from typing import Literal

from feedloom.cli.running import with_context
from feedloom.consumers.caches import rebuild_counters, rebuild_timelines
from feedloom.runtime.context import Context

Derived = Literal["timelines", "counters"]

REBUILDS: dict[Derived, Callable[[Context], Awaitable[None]]] = {
    "counters": rebuild_counters,
    "timelines": rebuild_timelines,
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
