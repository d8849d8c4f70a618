"""Shared copies of what the store holds, and the stream that tells every process which have gone stale."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from feedloom.backends.valkey.client import Client, by_key, script
from feedloom.batching import Batcher
from feedloom.model.errors import Unavailable
from feedloom.ports.cache import Watcher

COPY_SECONDS = 6 * 3_600
STREAM_LENGTH = 20_000
_READ_AT_ONCE = 500
_EVERYTHING = "*"
_TICKET = b"\xc1"  # no MessagePack value starts with this byte

# A miss leaves a ticket in the key's place. Invalidation deletes it, and so voids a copy that was read too early.
_RECALL = """
local found = redis.call('MGET', unpack(KEYS))
for i, key in ipairs(KEYS) do
  if not found[i] then redis.call('SET', key, ARGV[1], 'EX', 10) end
end
return found"""

_KEEP = """
for i, key in ipairs(KEYS) do
  if redis.call('GET', key) == ARGV[1] then redis.call('SET', key, ARGV[i + 2], 'EX', ARGV[2]) end
end"""


class Copies:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._stream = client.prefix + b"stale"
        self._heard: bytes | None = None  # the id of the last entry read from the stream
        self._watchers: list[Watcher] = []
        self._syncs = Batcher[None, None](self._sync)
        self._invalidations = Batcher[Sequence[str], None](self._invalidate)

    async def recall(self, keys: Sequence[str]) -> tuple[list[bytes | None], bytes | None]:
        names, ticket = list(map(self._client.key, keys)), _TICKET + os.urandom(12)
        groups = self._client.groups(names)
        try:
            found = by_key(groups, await self._client.shared([script(_RECALL, group, ticket) for group in groups]))
        except Unavailable:
            return [None] * len(keys), None
        return [None if (copy := found[name]) is None or copy.startswith(_TICKET) else copy for name in names], ticket

    async def keep(self, ticket: bytes, copies: Mapping[str, bytes]) -> None:
        named = {self._client.key(key): copy for key, copy in copies.items()}
        groups = self._client.groups(named)
        with suppress(Unavailable):
            await self._client.shared(
                [script(_KEEP, each, ticket, COPY_SECONDS, *map(named.get, each)) for each in groups]
            )

    async def invalidate(self, keys: Sequence[str]) -> None:
        if keys:
            self._tell(keys)
            await self._invalidations(keys)

    async def _invalidate(self, requests: list[Sequence[str]]) -> list[None]:
        """Copies go before the news does, or a process that has heard could load a stale one again."""
        keys = {key for request in requests for key in request}
        await self._client.shared([("UNLINK", *group) for group in self._client.groups(map(self._client.key, keys))])
        # Readers fetch the last entry again and again, so an empty one follows each that may be large.
        await self._client.shared([self._entry("\n".join(keys)), self._entry("")])
        return [None] * len(requests)

    async def announce_loss(self) -> None:
        """Have every process drop all that it holds."""
        self._tell(None)
        await self._client.send([self._entry(_EVERYTHING)])

    def watch(self, watcher: Watcher) -> None:
        self._watchers.append(watcher)

    async def sync(self) -> None:
        await self._syncs(None)

    async def _sync(self, callers: list[None]) -> list[None]:
        try:
            while not await self._catch_up():
                pass
        except Unavailable:
            self._heard = None
            self._tell(None)
        return callers

    async def _catch_up(self) -> bool:
        """Read from the last entry heard. If it is gone, so may others be, and nothing held can be trusted."""
        heard = self._heard
        (entries,) = (
            await self._client.run([("XRANGE", self._stream, heard, "+", "COUNT", _READ_AT_ONCE)]) if heard else [[]]
        )
        if not entries or entries[0][0] != heard:
            (self._heard,) = await self._client.run([self._entry("")])
            self._tell(None)
            return True
        for _, fields in entries[1:]:
            if keys := fields[b"keys"].decode():
                self._tell(None if keys == _EVERYTHING else keys.split("\n"))
        self._heard = entries[-1][0]
        return len(entries) < _READ_AT_ONCE

    def _entry(self, keys: str) -> Sequence[object]:
        return "XADD", self._stream, "MAXLEN", "~", STREAM_LENGTH, "*", "keys", keys

    def _tell(self, keys: Sequence[str] | None) -> None:
        for watcher in self._watchers:
            watcher(keys)
