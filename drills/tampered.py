"""`feedloom`, with the faults that cannot be made from outside. `Site.tamper` turns them on and off."""

import asyncio
import json
import os
import threading
import time
from pathlib import Path

from feedloom.cli import main
from feedloom.consumers import fanout
from feedloom.reads import ranking

faults = {}


def read_faults() -> None:
    global faults
    faults = json.loads(Path(os.environ["DRILL_TAMPERING"]).read_text())


def watch() -> None:
    while True:
        time.sleep(0.05)
        read_faults()


def poisonable_cut(due, followers, cut=fanout._cut):
    if due.user == faults.get("poisoned_author"):
        raise RuntimeError("this author's fan-out always fails")
    return cut(due, followers)


async def hanging_candidates(*arguments, find=ranking.candidates_for, **options):
    while faults.get("ranking_hangs"):
        await asyncio.sleep(0.1)
    return await find(*arguments, **options)


if __name__ == "__main__":
    read_faults()
    threading.Thread(target=watch, daemon=True).start()
    true_ns = time.time_ns
    time.time_ns = lambda: true_ns() - faults.get("seconds_back", 0) * 10**9
    time.time = lambda: time.time_ns() / 1e9
    fanout._cut = poisonable_cut
    ranking.candidates_for = hanging_candidates
    main()
