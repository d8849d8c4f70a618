"""What a serving process asks of the interpreter and the system."""

import ctypes
import gc
import os
import platform
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def settle_memory() -> None:
    """For a process that has finished starting."""
    # Cached values hold no cycles, and walking them all would show in the slowest requests.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    if platform.libc_ver()[0] == "glibc":
        # Left to adapt, it keeps the large buffers of every search commit's thread, and the process creeps upwards.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 512 << 10)
        mallopt(_M_TRIM_THRESHOLD, 2 << 20)


def allow_open_files(wanted: int) -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = max(soft, wanted if hard == resource.RLIM_INFINITY else min(wanted, hard))
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed


@contextmanager
def starting_patient_threads() -> Iterator[None]:
    """Threads started in here do not preempt others on waking. On a shared core Granian's would, for every response."""
    patient = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER
    if patient:
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    if patient:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
