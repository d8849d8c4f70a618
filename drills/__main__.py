"""Run faults under load against real servers, and compare what is served with the acknowledged writes."""

import argparse
import asyncio
import signal
import sys
import traceback

from drills import backends, processes  # noqa: F401 (they register their drills)
from drills.harness import DRILLS, run
from drills.soak import soak
from feedloom.tuning import allow_open_files


async def run_all(names: list[str]) -> bool:
    print("| drill | load | lost | time to recover | seen |\n|---|---|---|---|---|", flush=True)
    passed = True
    for name in names:
        try:
            cells = await run(DRILLS[name])
        except Exception as error:
            traceback.print_exc()
            passed, cells = False, ["", "FAILED", "", str(error).partition("\n")[0]]
        print(f"| {' | '.join([name, *cells])} |", flush=True)
    return passed


parser = argparse.ArgumentParser("python -m drills", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"soak alone, or any of: {', '.join(sorted(DRILLS))}")
parser.add_argument("--quick", action="store_true", help="without names, only the drills that CI runs")
parser.add_argument("--minutes", type=float, default=20, help="the length of the soak")
options = parser.parse_args()
soaking = options.names == ["soak"]
if not soaking and (unknown := set(options.names) - DRILLS.keys()):
    parser.error(f"no such drill: {', '.join(unknown)}")
chosen = options.names or [name for name in sorted(DRILLS) if DRILLS[name].quick or not options.quick]
allow_open_files(4_096)  # the rebuild storm has a connection for each reader
signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # so that the servers are ended too
sys.exit(not asyncio.run(soak(options.minutes) if soaking else run_all(chosen)))
