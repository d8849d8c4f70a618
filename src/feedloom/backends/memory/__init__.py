"""The cache of an embedded server, in its own memory."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence

from feedloom.backends.memory.timelines import Timelines
from feedloom.ports.cache import Watcher

_VALUE_OVERHEAD = 250


class MemoryCache(Timelines):
    def __init__(self, now: Callable[[], int], timeline_size: int, inactive_seconds: float, budget: int) -> None:
        super().__init__(now, timeline_size, inactive_seconds, budget // 3)
        self._watchers: list[Watcher] = []
        self._values: OrderedDict[str, tuple[bytes, float]] = OrderedDict()
        self._room = budget // 8

    async def recall(self, keys: Sequence[str]) -> tuple[list[bytes | None], bytes | None]:
        return [None] * len(keys), None

    async def keep(self, ticket: bytes, copies: Mapping[str, bytes]) -> None:
        """There is no other process to share copies with."""

    async def invalidate(self, keys: Sequence[str] | None) -> None:
        for watcher in self._watchers:
            watcher(keys)

    async def clear(self) -> None:
        await self.shed(-1)
        await self.invalidate(None)

    def watch(self, watcher: Watcher) -> None:
        self._watchers.append(watcher)

    async def sync(self) -> None:
        """Watchers have heard everything already."""

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        now = self._now()
        return [held[0] if held and held[1] > now else None for held in map(self._values.get, keys)]

    async def put(self, values: Mapping[str, bytes], seconds: float) -> None:
        for key, value in values.items():
            self._hold(key, value, self._now() + seconds * 1000)

    async def tally(self, key: str, seconds: float) -> int:
        now = self._now()
        value, expires = self._values.get(key, (b"0", 0))
        number, expires = (int(value) + 1, expires) if expires > now else (1, now + seconds * 1000)
        self._hold(key, b"%d" % number, expires)
        return number

    def _hold(self, key: str, value: bytes, expires: float) -> None:
        if old := self._values.pop(key, None):
            self._room += len(old[0]) + _VALUE_OVERHEAD
        self._values[key] = value, expires
        self._room -= len(value) + _VALUE_OVERHEAD
        while self._room < 0:
            self._room += len(self._values.popitem(last=False)[1][0]) + _VALUE_OVERHEAD
