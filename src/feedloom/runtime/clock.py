import time


class Clock:
    """Unix milliseconds that never step back: when the system clock does, this one keeps its pace."""

    def __init__(self) -> None:
        self._offset = -(1 << 62)

    def now(self) -> int:
        elapsed = time.monotonic_ns()
        self._offset = max(self._offset, time.time_ns() - elapsed)
        return (elapsed + self._offset) // 1_000_000
