"""One way to talk to a single node or a cluster: pipelines, a time limit, and no waiting on a server that is down."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ClusterError, ReadOnlyError, RedisClusterException, RedisError, ResponseError

from feedloom.batching import Batcher
from feedloom.model.errors import Unavailable

Command = Sequence[Any]

TIMEOUT_SECONDS = 2
KEYS_PER_COMMAND = 1_000
TAGS = 251
"""Keys share this many hash tags, so that one command can serve many. A prime spreads Snowflake ids evenly."""

FAILURES = (RedisError, RedisClusterException, OSError)


class Client:
    def __init__(self, url: str, namespace: str) -> None:
        self.prefix = f"feedloom:{namespace}:".encode()
        self.trusted = False  # lost with a connection, and restored by the watchman
        self._prefixes = [b"%b{%d}" % (self.prefix, tag) for tag in range(TAGS)]
        scheme, _, rest = url.partition("://")
        self._clustered = scheme.endswith("+cluster")
        if "decode_responses" in rest:
            raise ValueError("values are bytes")
        # The name in the URL is kept, since it may outlive the address of every node.
        make = partial(RedisCluster.from_url, dynamic_startup_nodes=False) if self._clustered else Redis.from_url
        # A retry covers an idle connection that was dropped. At worst it counts a request twice against a rate limit.
        self.redis: Any = make(
            f"{scheme.removesuffix('+cluster')}://{rest}", retry=Retry(NoBackoff(), 1), socket_timeout=None, protocol=2
        )
        self.shared = Batcher(self._run_together, most=200)

    def key(self, name: str) -> bytes:
        encoded = name.encode()
        return self._prefixes[crc32(encoded) % TAGS] + encoded

    def timeline_keys(self, readers: Iterable[int]) -> list[bytes]:
        prefixes = self._prefixes
        return [b"%b%d" % (prefixes[reader % TAGS], reader) for reader in readers]

    def groups(self, keys: Iterable[bytes]) -> list[list[bytes]]:
        """The keys in groups that one command can take."""
        by_tag = defaultdict[bytes, list[bytes]](list)
        if self._clustered:
            for key in keys:
                by_tag[key[: key.index(b"}")]].append(key)
        else:
            by_tag[b""] = list(keys)
        return _cut(by_tag.values())

    def reader_groups(self, readers: NDArray[np.int64]) -> list[NDArray[np.intp]]:
        """The same for very many timelines, as places in `readers`."""
        tags = (readers % (TAGS if self._clustered else 1)).astype(np.uint8)
        return _cut(np.split(tags.argsort(kind="stable"), np.bincount(tags).cumsum()))

    def primaries(self) -> list[dict[str, Any]]:
        """For each node that takes writes, the arguments that send a command to it."""
        return [{"target_nodes": node} for node in self.redis.get_primaries()] if self._clustered else [{}]

    @asynccontextmanager
    async def guarded(self, seconds: float | None = TIMEOUT_SECONDS) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except FAILURES as error:
            # The driver gives up with a bare ClusterError on a slot that is moving, which loses nothing.
            self.trusted &= isinstance(error, ResponseError) or type(error) is ClusterError
            if isinstance(error, ReadOnlyError) and not self._clustered:  # the name leads to a new primary by now
                await self.redis.connection_pool.disconnect()
            raise Unavailable("the cache is out of reach") from error

    def require_trust(self) -> None:
        if not self.trusted:
            raise Unavailable("the cache is out of reach")

    async def run(self, commands: Sequence[Command]) -> list[Any]:
        """A round trip of its own. `shared` does the same in one trip with other callers."""
        if not commands:
            return []
        self.require_trust()
        async with self.guarded():
            return await self.send(commands)

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        if len(commands) <= 1:
            return [await self.redis.execute_command(*command) for command in commands]
        pipeline = self.redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        replies: list[Any] = await pipeline.execute()
        return replies

    async def scan(self, pattern: bytes, node: dict[str, Any]) -> AsyncIterator[list[bytes]]:
        cursor = None
        while cursor != 0:
            async with self.guarded():
                cursor, keys = await self.redis.scan(cursor or 0, self.prefix + pattern, 2_000, **node)
            cursor = sum(cursor.values()) if self._clustered else cursor
            yield keys

    async def _run_together(self, requests: list[Sequence[Command]]) -> list[list[Any]]:
        replies = iter(await self.run([command for commands in requests for command in commands]))
        return [list(islice(replies, len(commands))) for commands in requests]


def _cut(groups: Iterable[Any]) -> list[Any]:
    return [group[at : at + KEYS_PER_COMMAND] for group in groups for at in range(0, len(group), KEYS_PER_COMMAND)]


def script(source: str, keys: Sequence[bytes], *arguments: object) -> Command:
    """Sent whole each time: scripts are short, and a server that has just taken over knows none of them."""
    return "EVAL", source, len(keys), *keys, *arguments


def by_key(groups: list[list[bytes]], replies: list[list[Any]]) -> dict[bytes, Any]:
    return {
        key: value
        for group, values in zip(groups, replies, strict=True)
        for key, value in zip(group, values, strict=True)
    }
