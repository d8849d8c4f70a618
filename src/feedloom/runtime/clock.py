import time


class Clock:
    """Unix milliseconds that never step back. When the system clock does, this one runs 5% slow until they meet."""

    def __init__(self) -> None:
        self._offset = -(1 << 62)

    def now(self) -> int:
        elapsed = time.monotonic_ns() * 19 // 20
        self._offset = max(self._offset, time.time_ns() - elapsed)
        return (elapsed + self._offset) // 1_000_000

    def catch_up(self, ms: int) -> None:
        """Move on to a time that another process has seen."""
        behind = ms - self.now()
        self._offset += max(0, behind) * 1_000_000

    def is_ahead(self) -> bool:
        """Whether the system clock is behind this one by more than a second."""
        return self._offset + time.monotonic_ns() * 19 // 20 - time.time_ns() > 1_000_000_000
