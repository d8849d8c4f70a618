"""What every drill goes through: start, load, the fault, recovery, audit."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from drills.client import Client
from drills.crowd import THRESHOLD, Crowd
from drills.rig import PATIENCE, Site, open_site

Fault = Callable[[Site, Crowd], Awaitable[tuple[float, str]]]
"""Does the harm, and returns the seconds to recover and what else it saw."""

EMBEDDED = "", "serve"
CLUSTER = "postgres valkey", "serve", "serve"
ON_KAFKA = "postgres valkey kafka", "serve --no-consumers", "worker", "worker"


@dataclass(frozen=True)
class Drill:
    fault: Fault
    services: str
    processes: tuple[str, ...]
    quick: bool
    settings: dict[str, object]


DRILLS: dict[str, Drill] = {}


def drill(services: str, *processes: str, name: str = "", quick: bool = False, **settings: object):
    def register(fault: Fault) -> Fault:
        DRILLS[name or fault.__name__.replace("_", "-")] = Drill(fault, services, processes, quick, settings)
        return fault

    return register


async def import_follows(site: Site, follows: Iterable[tuple[str, str]]) -> None:
    (path := site.folder / "follows.csv").write_text("".join(f"{one},{other}\n" for one, other in follows))
    await site.command("import", "follows", path)


@asynccontextmanager
async def staged(services: str, *processes: str, **settings: object) -> AsyncIterator[tuple[Site, Crowd]]:
    async with (
        open_site(services, **{"celebrity_threshold": THRESHOLD} | settings) as site,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(PATIENCE)) as http,
    ):
        crowd = Crowd(Client(site, http))
        await import_follows(site, sorted(crowd.follows))
        await site.launch(*processes)
        try:
            yield site, crowd
        finally:
            crowd.abandon()


def all_served(crowd: Crowd) -> str:
    assert not crowd.client.met["refused"], f"{crowd.client.met['refused']} requests were refused"
    return f"every request served, the slowest in {crowd.client.slowest:.1f} s"


async def audited(crowd: Crowd) -> int:
    differences = await crowd.audit()
    assert not differences, "\n".join([f"{len(differences):,} differences from the record", *differences[:10]])
    return len(differences)


async def run(drill: Drill) -> list[str]:
    """The load, what was lost, the time to recover and what was seen."""
    async with staged(drill.services, *drill.processes, **drill.settings) as (site, crowd):
        await crowd.start()
        await crowd.run_for(1.5)
        seconds, seen = await drill.fault(site, crowd)
        await crowd.run_for(0.5)
        load = await crowd.stop()
        return [load, str(await audited(crowd)), f"{seconds:.1f} s", seen]
