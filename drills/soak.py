"""A long, light load on an embedded server and a cluster at once, with caches small enough to fill early."""

import asyncio
import re
from pathlib import Path
from statistics import median

from drills.harness import EMBEDDED, ON_KAFKA, audited, staged
from drills.rig import Process

SAMPLES = 40
MOST_GROWTH = 0.02


def _megabytes(process: Process) -> float:
    """Leaves out mapped files, which the system takes back when it needs to."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.running.pid}/status").read_text())[1]) / 1024


async def _soak(name: str, stage: tuple[str, ...], minutes: float) -> list[str]:
    async with staged(*stage, memory_mb=2, timeline_size=100) as (site, crowd):
        await crowd.start(pause=0.12)
        samples = []
        for _ in range(SAMPLES):
            await crowd.run_for(minutes * 60 / SAMPLES)
            samples.append([_megabytes(process) for process in site.processes])
        load, lost, grown = await crowd.stop(), await audited(crowd), []
        for process, sizes in zip(site.processes, zip(*samples, strict=True), strict=True):
            quarters = [median(sizes[n : n + SAMPLES // 4]) for n in range(0, SAMPLES, SAMPLES // 4)]
            print(f"| {name} {process.name} | {load} | {lost} | {', '.join(f'{mb:.0f}' for mb in quarters)} |")
            if quarters[3] > quarters[2] * (1 + MOST_GROWTH):
                grown.append(f"{name} {process.name}")
        return grown


async def soak(minutes: float) -> bool:
    """Whether memory stayed flat."""
    print("| process | load | lost | MB in each quarter |\n|---|---|---|---|", flush=True)
    embedded, cluster = await asyncio.gather(
        _soak("embedded", EMBEDDED, minutes), _soak("cluster", ON_KAFKA[:3], minutes)
    )
    if grown := embedded + cluster:
        print(f"Grew by over {MOST_GROWTH:.0%} in the last quarter: {', '.join(grown)}")
    return not grown
