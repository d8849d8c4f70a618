"""One kind of cached value, read through two levels: this process, then the shared cache, then the store."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from msgspec import msgpack

from feedloom.model.errors import Unavailable
from feedloom.ports.cache import Cache

K = TypeVar("K", int, str)
V = TypeVar("V")


class Table(Generic[K, V]):
    """Values stay until they are invalidated or, oldest first, crowded out of `budget` bytes as `weigh` puts them."""

    def __init__(
        self,
        name: str,
        cache: Cache,
        key_type: type[K],
        shape: Any,
        load: Callable[[list[K]], Awaitable[Sequence[V]]],
        weigh: Callable[[V], int],
        budget: float,
    ) -> None:
        self.name = name
        self.lookups = self.misses = 0
        self._cache, self._weigh, self._budget = cache, weigh, budget
        self._key_type: type[K] = key_type
        self._load: Callable[[list[K]], Awaitable[Sequence[V]]] = load
        self._decode = msgpack.Decoder(shape).decode
        self._values: dict[K, V] = {}
        self._flights: dict[K, asyncio.Future[dict[K, V] | None]] = {}
        self._weight = 0
        self.dropped: Callable[[K], None] = lambda _: None  # told of each key that leaves

    def held(self, key: K) -> V | None:
        return self._values.get(key)

    async def one(self, key: K) -> V:
        self.lookups += 1
        try:
            return self._values[key]
        except KeyError:
            pass
        return (await self._fill([key]))[0]

    async def many(self, keys: Sequence[K]) -> list[V]:
        self.lookups += len(keys)
        values = self._values
        try:
            return [values[key] for key in keys]
        except KeyError:
            pass
        return await self._fill(keys)

    def forget(self, key: str) -> None:
        """Also disowns a load under way, which may have read the old value."""
        typed = self._key_type(key)
        self._flights.pop(typed, None)
        self._drop(typed)

    def forget_all(self) -> None:
        self._flights.clear()
        for key in self._values:
            self.dropped(key)
        self._values.clear()
        self._weight = 0

    async def _fill(self, keys: Sequence[K]) -> list[V]:
        found = {key: self._values[key] for key in keys if key in self._values}
        joined = {key: self._flights[key] for key in keys if key not in found and key in self._flights}
        if missing := [key for key in dict.fromkeys(keys) if key not in found and key not in joined]:
            found |= await self._fly(missing)
        for key, flight in joined.items():
            if (loaded := flight.result() if flight.done() else await asyncio.shield(flight)) is None:
                raise Unavailable("the store did not answer")
            found[key] = loaded[key] if loaded else await self.one(key)
        return [found[key] for key in keys]

    async def _fly(self, keys: list[K]) -> dict[K, V]:
        """Load keys on behalf of everyone who asks for them meanwhile."""
        self.misses += len(keys)
        flight = asyncio.get_running_loop().create_future()
        self._flights.update(dict.fromkeys(keys, flight))
        loaded: dict[K, V] | None = None
        try:
            loaded = await self._fetch(keys)
            return loaded
        except asyncio.CancelledError:
            loaded = {}  # no fault of the store's, so those who wait load for themselves
            raise
        finally:
            flight.set_result(loaded)
            for key in keys:
                if self._flights.get(key) is flight:
                    del self._flights[key]
                    if loaded:
                        self.hold(key, loaded[key])

    async def _fetch(self, keys: list[K]) -> dict[K, V]:
        copies, ticket = await self._cache.recall([f"{self.name}:{key}" for key in keys])
        found = {key: self._decode(copy) for key, copy in zip(keys, copies, strict=True) if copy}
        if missing := [key for key in keys if key not in found]:
            found.update(zip(missing, await self._load(missing), strict=True))
            if ticket:
                await self._cache.keep(ticket, {f"{self.name}:{key}": msgpack.encode(found[key]) for key in missing})
        return found

    def hold(self, key: K, value: V) -> None:
        """For a key that is not held."""
        self._values[key] = value
        self._weight += self._weigh(value)
        while self._weight > self._budget:
            for old in list(islice(self._values, min(len(self._values) // 20 + 1, 2_000))):
                self._drop(old)

    def _drop(self, key: K) -> None:
        if key in self._values:
            self._weight -= self._weigh(self._values.pop(key))
            self.dropped(key)
