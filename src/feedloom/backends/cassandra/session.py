"""The driver, as asyncio calls. Every statement sent through here must be safe to repeat."""

import asyncio
import re
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

import cassandra
from cassandra import cluster, policies, protocol, query
from cassandra.auth import PlainTextAuthProvider
from cassandra.connection import ConnectionBusy, ConnectionException
from msgspec import Meta, Struct, ValidationError, convert

from feedloom.model.errors import Refused, Unavailable

SETTING = "FEEDLOOM_STORE_URL"
TIMEOUT_SECONDS = 5
PARTITIONS_A_READ = 100
_REQUESTS_AT_ONCE = 16  # of one call, so that a bulk commit leaves room for the others
OUT_OF_REACH = (
    cassandra.RequestExecutionException,
    cassandra.OperationTimedOut,
    cassandra.Unauthorized,  # also the answer when the replicas that hold the roles are down
    cluster.NoHostAvailable,
    ConnectionException,
    protocol.RequestExecutionException,
    protocol.ServerError,
)

Row = tuple[Any, ...]
Write = tuple[str, object, Sequence[object]]
"""A statement, the partition that it writes to, and its parameters."""


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    hosts: list[str]
    port: Annotated[int, Meta(ge=1, le=65_535)]
    keyspace: Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_]{0,47}\Z")]
    user: str
    password: str
    replication: Annotated[int, Meta(ge=1)] = 3
    consistency: Literal["QUORUM", "LOCAL_QUORUM"] = "QUORUM"  # anything weaker would let reads miss commits
    datacenter: str = ""
    tls: bool = False
    ca: str | None = None
    cert: str | None = None


def parse_url(url: str) -> Options:
    try:
        parts = urlsplit(url)
        hosts, _, port = parts.netloc.rpartition("@")[2].partition(":")
        fields = {"hosts": hosts.split(","), "port": port or 9042, "keyspace": parts.path[1:] or "feedloom"}
        login = {"user": unquote(parts.username or ""), "password": unquote(parts.password or "")}
        options = convert(dict(parse_qsl(parts.query)) | fields | login, Options, strict=False)
    except ValueError as error:
        raise Refused(str(error) if isinstance(error, ValidationError) else "not a URL", SETTING) from None
    if not all(options.hosts):
        raise Refused("names no host", SETTING)
    if (options.ca or options.cert) and not options.tls:
        raise Refused("ca and cert need tls=true", SETTING)
    if options.consistency == "LOCAL_QUORUM" and not options.datacenter:
        raise Refused("LOCAL_QUORUM needs datacenter=NAME, the same for every process", SETTING)
    return options


def _cluster(options: Options) -> Any:
    try:
        tls = ssl.create_default_context(cafile=options.ca) if options.tls else None
        if tls and options.cert:
            tls.load_cert_chain(options.cert)
    except OSError as error:
        raise Refused(f"cannot read the ca or cert file: {error}", SETTING) from None
    profile = cluster.ExecutionProfile(
        policies.TokenAwarePolicy(policies.DCAwareRoundRobinPolicy(options.datacenter)),
        consistency_level=cassandra.ConsistencyLevel.name_to_value[options.consistency],
        serial_consistency_level=cassandra.ConsistencyLevel.name_to_value[
            options.consistency.replace("QUORUM", "SERIAL")
        ],
        request_timeout=TIMEOUT_SECONDS,
        row_factory=query.tuple_factory,
    )
    return cluster.Cluster(
        options.hosts,
        options.port,
        auth_provider=PlainTextAuthProvider(options.user, options.password) if options.user else None,
        ssl_context=tls,
        protocol_version=4,
        execution_profiles={cluster.EXEC_PROFILE_DEFAULT: profile},
        reconnection_policy=policies.ExponentialReconnectionPolicy(0.5, 5, max_attempts=None),
        schema_event_refresh_window=-1,
        # A node that hangs, with its connection open, gets its share of the requests until a heartbeat fails.
        idle_heartbeat_interval=TIMEOUT_SECONDS,
        idle_heartbeat_timeout=TIMEOUT_SECONDS,
    )


@asynccontextmanager
async def connect(options: Options) -> AsyncIterator["Session"]:
    try:
        nodes = await asyncio.to_thread(_cluster, options)
        driver = await asyncio.to_thread(nodes.connect)
    except (OSError, cassandra.DriverException, cluster.NoHostAvailable) as error:
        raise Refused(f"cannot use Cassandra: {error}", SETTING) from None
    try:
        yield Session(driver, options)
    finally:
        await asyncio.to_thread(nodes.shutdown)


class Session:
    def __init__(self, driver: Any, options: Options) -> None:
        self.driver, self.options = driver, options
        self._prepared: dict[str, Any] = {}

    def qualified(self, cql: str) -> str:
        """With the keyspace before the table's name, as the server wants of prepared statements."""
        return re.sub(
            r"\b(FROM|UPDATE|INTO|TABLE IF NOT EXISTS) (\w+)(?= |$)", rf'\1 "{self.options.keyspace}".\2', cql
        )

    async def fetch(self, cql: str, *parameters: object) -> list[Row]:
        """All rows in one reply, which lets the coordinator sort rows from several partitions."""
        statement = (await self._prepare(cql)).bind(parameters)
        statement.fetch_size = None
        return (await self._send(statement))[0]

    async def fetch_each(self, cql: str, partitions: Iterable[object], *parameters: object) -> list[Row]:
        """Run a statement that starts with `IN ?` for any number of partitions."""
        keys, rows = list(dict.fromkeys(partitions)), list[Row]()

        async def work(starts: Iterator[int]) -> None:
            for start in starts:
                rows.extend(await self.fetch(cql, keys[start : start + PARTITIONS_A_READ], *parameters))

        await _share(work, range(0, len(keys), PARTITIONS_A_READ))
        return rows

    async def pages(self, cql: str, *parameters: object, size: int = 2_000) -> AsyncIterator[list[Row]]:
        statement = (await self._prepare(cql)).bind(parameters)
        statement.fetch_size, position = size, None
        while True:
            rows, position = await self._send(statement, position)
            yield rows
            if position is None:
                return

    async def write(self, writes: Iterable[Write]) -> None:
        """In no order, and not atomically."""

        async def work(packs: Iterator[list[Write]]) -> None:
            for pack in packs:
                batch = query.BatchStatement(query.BatchType.UNLOGGED)
                for cql, _, parameters in pack:
                    batch.add(await self._prepare(cql), parameters)
                await self._send(batch)

        await _share(work, list(_packs(writes)))

    async def _prepare(self, cql: str) -> Any:
        if cql not in self._prepared:
            self._prepared[cql] = await _reach(lambda: asyncio.to_thread(self.driver.prepare, self.qualified(cql)))
        return self._prepared[cql]

    async def _send(self, statement: Any, position: bytes | None = None) -> tuple[list[Row], bytes | None]:
        result = await _reach(lambda: self._execute(statement, position))
        return result.current_rows, result.paging_state

    async def _execute(self, statement: Any, position: bytes | None) -> Any:
        loop, answered = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(answered.set)

        response = self.driver.execute_async(statement, paging_state=position)
        response.add_callbacks(wake, wake)
        await answered.wait()
        response._timer = None  # a reference cycle, which would keep every reply until a full garbage collection
        return response.result()


async def _reach(request: Callable[[], Awaitable[Any]]) -> Any:
    """The driver refuses a request while a socket's send buffer is full, which one large commit brings about."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            return await request()
        except OUT_OF_REACH as error:
            causes = error.errors.values() if isinstance(error, cluster.NoHostAvailable) else ()
            if time.monotonic() > deadline or not any(isinstance(cause, ConnectionBusy) for cause in causes):
                raise Unavailable("the store is out of reach") from error
        await asyncio.sleep(0.01)


async def _share(work: Any, items: Sequence[object]) -> None:
    queue = iter(items)
    await asyncio.gather(*(work(queue) for _ in items[:_REQUESTS_AT_ONCE]))


def _packs(writes: Iterable[Write]) -> Iterator[list[Write]]:
    """Batches to save requests, inside the server's default limits: 10 partitions and 5 KB, or one partition."""
    by_partition: dict[object, list[Write]] = {}
    for write in writes:
        by_partition.setdefault((write[0], write[1]), []).append(write)
    pack: list[Write] = []
    partitions, weight = set[object](), 0
    for partition, rows in by_partition.items():
        for write in rows:
            size = 100 + sum(len(each) for each in write[2] if isinstance(each, bytes | str))
            spread = len(partitions | {partition})
            if pack and (spread > 10 or weight + size > (200_000 if spread == 1 else 4_000)):
                yield pack
                pack, partitions, weight = [], set(), 0
            pack.append(write)
            partitions.add(partition)
            weight += size
    if pack:
        yield pack
