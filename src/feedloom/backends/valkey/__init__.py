"""The cache on Valkey or Redis 7 and later, single or Cluster. Nothing in it needs persistence."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
from redis.exceptions import AuthenticationError, NoPermissionError, OutOfMemoryError

from feedloom.backends.valkey.client import FAILURES, Client, by_key, script
from feedloom.backends.valkey.copies import Copies
from feedloom.backends.valkey.timelines import Timelines
from feedloom.model.errors import Refused, Unavailable

CHECK_SECONDS = 0.25

_TALLY = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return count"""

log = structlog.get_logger()


class ValkeyCache(Timelines, Copies):
    def __init__(self, client: Client, timeline_size: int, inactive_seconds: float) -> None:
        Timelines.__init__(self, client, timeline_size, inactive_seconds)
        Copies.__init__(self, client)

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        names = [self._client.key(f"={key}") for key in keys]
        groups = self._client.groups(names)
        found = by_key(groups, await self._client.shared([("MGET", *group) for group in groups]))
        return [found[name] for name in names]

    async def put(self, values: Mapping[str, bytes], seconds: float) -> None:
        life = max(1, round(seconds * 1000))
        await self._client.shared(
            [("SET", self._client.key(f"={key}"), value, "PX", life) for key, value in values.items()]
        )

    async def tally(self, key: str, seconds: float) -> int:
        (count,) = await self._client.shared([script(_TALLY, [self._client.key(f"={key}")], round(seconds * 1000))])
        return int(count)

    async def clear(self) -> None:
        self._client.require_trust()
        await self._sweep(self._client.primaries())

    async def _sweep(self, nodes: Sequence[dict[str, Any]], pattern: bytes = b"{*}[^=]*") -> None:
        """By default this spares the values that expire, whose names start with an equals sign."""
        client = self._client
        for node in nodes:
            async for keys in client.scan(pattern, node):
                async with client.guarded():
                    await client.send([("UNLINK", *group) for group in client.groups(keys)])
        async with client.guarded():
            await self.announce_loss()

    async def inspect(self) -> None:
        """Trust the cache again, once every node whose history is new has been emptied.

        A promoted replica, or a server back from a snapshot, has missed writes and holds timelines with holes.
        Either has a new replication id.
        """
        client, known_key = self._client, self._client.prefix + b"histories"
        async with client.guarded():
            known = await client.redis.smembers(known_key)
            nodes = client.primaries()
            histories = [str((await client.redis.info("replication", **node))["master_replid"]) for node in nodes]
        if new := [node for node, history in zip(nodes, histories, strict=True) if history.encode() not in known]:
            client.trusted = False
            await self._sweep(new)
        try:
            async with client.guarded():
                await client.redis.sadd(known_key, *histories)
        except Unavailable as error:
            if isinstance(error.__cause__, OutOfMemoryError):  # it is set to evict nothing, and would stay full
                await self._sweep(nodes, b"{*")
            raise
        client.trusted = True


@asynccontextmanager
async def open_valkey(
    url: str, namespace: str, timeline_size: int, inactive_seconds: float
) -> AsyncIterator[ValkeyCache]:
    """A cache that is down is no reason not to start, but a URL that can never work is."""
    try:
        client = Client(url, namespace)
    except (ValueError, TypeError, *FAILURES) as error:
        raise Refused(f"not a usable URL ({type(error).__name__})", "FEEDLOOM_CACHE_URL") from None
    cache = ValkeyCache(client, timeline_size, inactive_seconds)
    watchman = None
    try:
        if mistake := _mistake_behind(failure := await _inspect(cache, None)):
            raise Refused(mistake, "FEEDLOOM_CACHE_URL")
        watchman = asyncio.create_task(_keep_inspecting(cache, failure))
        yield cache
    finally:
        if watchman:
            watchman.cancel()
            await asyncio.wait([watchman])
        with suppress(*FAILURES):
            await client.redis.aclose()


async def _keep_inspecting(cache: ValkeyCache, failure: BaseException | None) -> None:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        failure = await _inspect(cache, failure)


async def _inspect(cache: ValkeyCache, earlier: BaseException | None) -> BaseException | None:
    """Why the cache cannot be used, if it cannot. Logs each change."""
    try:
        await cache.inspect()
    except Exception as error:
        failure = error.__cause__ or error
        if not earlier:
            log.warning(
                "the cache is out of reach; reading from the store", error=f"{type(failure).__name__}: {failure}"
            )
        return failure
    if earlier:
        log.info("the cache is back")
    return None


def _mistake_behind(error: BaseException | None) -> str | None:
    if isinstance(error, AuthenticationError):
        return "the cache refused the user name or password"
    if isinstance(error, NoPermissionError) or "DB index" in str(error):
        return f"the cache refused: {error}"
    if isinstance(error, TypeError):
        return f"an option is unknown, or needs rediss://: {str(error).rpartition(' ')[2]}"
    return _mistake_behind(error.__cause__) if error else None
