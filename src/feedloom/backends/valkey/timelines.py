"""Timelines as strings of little-endian 64-bit numbers: the stamp, the floor, then ids in the order that they came.

A withdrawn id is overwritten with zero. Lua's numbers are doubles, so scripts compare ids as two halves.
"""

import asyncio
import random
import struct
import time
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedloom.backends.valkey.client import Client, Command, by_key, script
from feedloom.batching import Batcher
from feedloom.model.views import Timeline
from feedloom.ports.cache import Delivery

_HEADER = struct.Struct("<qq")
_ID = struct.Struct("<q")
_BUILD_MS = 60_000
_SCRIPTS_A_TRIP, _TRIPS_AT_ONCE = 8, 3  # the server works on one trip while the next is being encoded

# For both: ARGV[1] holds the post ids, key after key, and ARGV[2] how many bytes of them each key gets, in 16 bits.
# Calls are what a script costs. Where most timelines exist this appends blindly, and deletes those that it made.
_DELIVER = """
local call, byte, sub, KEYS = redis.call, string.byte, string.sub, KEYS
local ids, sizes, most, kept = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local active = call('EXISTS', unpack(KEYS))
local blindly, done, added = active * 2 > #KEYS, 0, 0
for i = 1, active > 0 and #KEYS or 0 do
  local key, low, high = KEYS[i], byte(sizes, i * 2 - 1, i * 2)
  local size = low + high * 256
  if blindly or call('EXISTS', key) == 1 then
    local length = call('APPEND', key, sub(ids, done + 1, done + size))
    if length == size then call('DEL', key) else added = added + size end
    if length > size and length > most then
      local head, floor_low, floor_high = call('GETRANGE', key, 0, length - kept - 1), 0, 0
      for at = 9, #head, 8 do
        low, high = struct.unpack('<I4I4', head, at)
        if high > floor_high or (high == floor_high and low > floor_low) then floor_low, floor_high = low, high end
      end
      call('SET', key, call('GETRANGE', key, -kept - 16, -1), 'KEEPTTL')
      call('SETRANGE', key, 0, sub(head, 1, 8) .. struct.pack('<I4I4', floor_low, floor_high))
    end
  end
  done = done + size
end
return added / 8"""

_WITHDRAW = """
local done = 0
for i, key in ipairs(KEYS) do
  local s, size = redis.call('GET', key), struct.unpack('<H', ARGV[2], i * 2 - 1)
  for first = done + 1, s and done + size or 0, 8 do
    local id = ARGV[1]:sub(first, first + 7)
    local at = s:find(id, 17, true)
    while at do
      if at % 8 == 1 then redis.call('SETRANGE', key, at - 1, string.rep('\\0', 8)) end
      at = s:find(id, at + 1, true)
    end
  end
  done = done + size
end"""

# A header that has changed means another rebuild, or a trim while this one ran. The next read starts over.
_FILL = """
local s = redis.call('GET', KEYS[1])
if s and s:sub(1, 16) == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2] .. s:sub(17), 'PX', ARGV[3]) end"""

_SHED = """
local dropped = 0
for _, key in ipairs(KEYS) do
  if redis.call('PTTL', key) < tonumber(ARGV[1]) then dropped = dropped + redis.call('UNLINK', key) end
end
return dropped"""


class Timelines:
    def __init__(self, client: Client, size: int, inactive_seconds: float) -> None:
        self._client, self._size = client, size
        self._life_ms = max(1, round(inactive_seconds * 1000))
        self._reads = Batcher(self._read)
        self._renewed: set[int] = set()  # the readers whose expiry this process has put off lately
        self._renewed_since = time.monotonic()

    async def timeline(self, reader: int) -> Timeline | None:
        return await self._reads(reader)

    async def _read(self, readers: list[int]) -> list[Timeline | None]:
        if time.monotonic() - self._renewed_since > min(60, self._life_ms / 100_000):
            self._renewed, self._renewed_since = set(), time.monotonic()
        keys = self._client.timeline_keys(readers)
        due = self._client.timeline_keys(set(readers) - self._renewed)
        groups = self._client.groups(keys)
        commands = [*(("MGET", *group) for group in groups), *(("PEXPIRE", key, self._life_ms) for key in due)]
        found = by_key(groups, (await self._client.run(commands))[: len(groups)])
        self._renewed.update(readers)
        return [_parse(found[key]) if found[key] else None for key in keys]

    async def open_timeline(self, reader: int) -> int:
        ticket = -1 - random.getrandbits(62)
        await self._client.shared(
            [("SET", *self._client.timeline_keys([reader]), _HEADER.pack(ticket, 0), "PX", _BUILD_MS)]
        )
        return ticket

    async def fill_timeline(self, reader: int, ticket: int, timeline: Timeline) -> None:
        value = _HEADER.pack(timeline.stamp, timeline.floor) + np.asarray(timeline.ids, "<i8").tobytes()
        keys = self._client.timeline_keys([reader])
        await self._client.shared([script(_FILL, keys, _HEADER.pack(ticket, 0), value, self._life_ms)])

    async def deliver(self, deliveries: Sequence[Delivery]) -> int:
        most = _HEADER.size + _ID.size * (self._size + self._size // 10)
        return sum(await self._for_readers(_DELIVER, deliveries, most, _ID.size * self._size))

    async def withdraw(self, deliveries: Sequence[Delivery]) -> None:
        await self._for_readers(_WITHDRAW, deliveries)

    async def _for_readers(self, source: str, deliveries: Sequence[Delivery], *arguments: int) -> list[Any]:
        """Run a script on the readers' timelines. Posts for one reader share a visit, so a backlog drains faster."""
        if not deliveries:
            return []
        client = self._client
        readers = np.fromiter(chain.from_iterable(readers for _, readers in deliveries), np.int64)
        posts = np.array([post for post, _ in deliveries], "<i8").repeat([len(each) for _, each in deliveries])
        order = np.lexsort((posts, readers))
        readers, posts = readers[order], posts[order]

        def call(group: NDArray[np.intp]) -> Command:
            each, counts = np.unique(readers[group], return_counts=True)
            sizes = (counts * _ID.size).astype("<u2").tobytes()
            return script(source, client.timeline_keys(each.tolist()), posts[group].tobytes(), sizes, *arguments)

        async def lane() -> list[Any]:
            replies = []
            while trip := list(islice(calls, _SCRIPTS_A_TRIP)):
                replies += await client.run(trip)
            return replies

        calls = map(call, client.reader_groups(readers))
        return list(chain.from_iterable(await asyncio.gather(*(lane() for _ in range(_TRIPS_AT_ONCE)))))

    async def shed(self, idle_seconds: float) -> int:
        dropped, least_left = 0, self._life_ms - idle_seconds * 1000
        for node in self._client.primaries():
            async for keys in self._client.scan(b"{*}[0-9]*", node):
                dropped += sum(
                    await self._client.run([script(_SHED, each, least_left) for each in self._client.groups(keys)])
                )
        return dropped


def _parse(value: bytes) -> Timeline:
    stamp, floor = _HEADER.unpack_from(value)
    ids = np.frombuffer(value, "<i8", offset=_HEADER.size).astype(np.int64)
    ids.sort()
    if len(ids) and not ids[0]:
        ids = ids[ids > 0]
    return Timeline(ids.data, floor, stamp)
