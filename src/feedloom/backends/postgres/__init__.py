"""The store on PostgreSQL."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import asyncpg
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

from feedloom.backends.sql.database import Collision, Row, Transaction
from feedloom.backends.sql.migrations import migrate
from feedloom.backends.sql.store import SqlStore
from feedloom.model.changes import Job
from feedloom.model.errors import Refused, Unavailable

CONNECTIONS = 10
TIMEOUT_SECONDS = 4
CLAIM_MS = 10_000
COUNT_SHARDS = 16
_MIGRATION_LOCK = int.from_bytes(b"feedloom")

# Jobs are claimed and deleted, never tailed by id, so it does not matter in which order transactions commit.
_NOW = "(extract(epoch FROM now()) * 1000)::bigint"
_CLAIM = f"""
    UPDATE outbox SET claimed_until = {_NOW} + {CLAIM_MS} WHERE id = ANY(ARRAY(
        SELECT id FROM outbox WHERE queue = $1 AND claimed_until < {_NOW} ORDER BY born LIMIT $2 FOR UPDATE SKIP LOCKED
    )) RETURNING born, id, payload"""

# Every statement has one right plan, by index. Left to itself the planner would scan a table that it last saw empty.
_PLANNING = (
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan"
)
# The server does not notice a client that has given up or frozen: it would keep the connection, and its locks.
_LIMITS = "SET statement_timeout = '{0}s'; SET idle_in_transaction_session_timeout = '{0}s'"
_SLOW = "BEGIN; SET LOCAL statement_timeout = 0; LOCK edges IN SHARE MODE"


@asynccontextmanager
async def open_postgres(url: str, now: Callable[[], int]) -> AsyncIterator[SqlStore]:
    try:
        await _prepare(url)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError, sqlalchemy.exc.DBAPIError) as error:
        raise Refused(f"cannot use PostgreSQL: {str(error) or 'no answer'}", "FEEDLOOM_STORE_URL") from None

    async def set_up(connection: Any) -> None:
        await connection.execute(f"{_PLANNING}; {_LIMITS.format(TIMEOUT_SECONDS)}")

    async def keep_as_is(connection: Any) -> None:
        """Resetting a connection on release would double the round trips."""

    pool = await asyncpg.create_pool(
        url, min_size=1, max_size=CONNECTIONS, timeout=TIMEOUT_SECONDS, init=set_up, reset=keep_as_is
    )
    store = SqlStore(_Database(pool), now)
    try:
        yield store
    finally:
        await store.close()
        pool.terminate()


async def _prepare(url: str) -> None:
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=lambda: asyncpg.connect(url, timeout=TIMEOUT_SECONDS),
        poolclass=sqlalchemy.NullPool,
    )
    async with engine.begin() as connection:
        await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        await connection.run_sync(migrate)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (asyncpg.UniqueViolationError, asyncpg.TransactionRollbackError) as error:
        raise Collision from error
    except (
        OSError,
        asyncpg.InterfaceError,
        asyncpg.InternalClientError,
        asyncpg.PostgresConnectionError,
        asyncpg.OperatorInterventionError,
        asyncpg.InsufficientResourcesError,
        asyncpg.PostgresSystemError,
        asyncpg.ReadOnlySQLTransactionError,
        asyncpg.IdleInTransactionSessionTimeoutError,
    ) as error:
        raise Unavailable("the store is out of reach") from error


class _Transaction:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def fetch(self, sql: str, *parameters: object) -> Sequence[Row]:
        rows: Sequence[Row] = await self._connection.fetch(sql, *parameters)
        return rows

    async def run_each(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            await self._connection.executemany(sql, rows)

    async def changed_by(self, sql: str, rows: Sequence[Row]) -> Sequence[Row]:
        return await self._connection.fetchmany(f"{sql} RETURNING relation, source, target", rows) if rows else []


class _Database:
    row_lock = "FOR UPDATE"

    def __init__(self, pool: Any) -> None:
        self._pool = pool
        self.count_shard = random.randrange(COUNT_SHARDS)

    @asynccontextmanager
    async def _connection(self, seconds: float | None = TIMEOUT_SECONDS) -> AsyncIterator[Any]:
        with _translated():
            async with asyncio.timeout(seconds):
                connection = await self._pool.acquire()
                try:
                    yield connection
                except asyncio.CancelledError:
                    connection.terminate()  # a polite end would wait for a server that does not answer
                    raise
                finally:
                    await self._pool.release(connection)

    async def fetch(self, sql: str, *parameters: object) -> Sequence[Row]:
        async with self._connection() as connection:
            return list(map(tuple, await connection.fetch(sql, *parameters)))

    async def fetch_pairs(self, sql: str, *parameters: object) -> list[tuple[int, int]]:
        ((ats, others),) = await self.fetch(
            f"SELECT array_agg(at), array_agg(other) FROM ({sql}) AS pairs", *parameters
        )
        return list(zip(ats or (), others or (), strict=True))

    async def fetch_ends(self, select: str, *parameters: object) -> Sequence[tuple[int, int, list[int]]]:
        each = f"SELECT min(at), array_agg(other) FROM ({select}) AS pairs"
        rows = await self.fetch(
            f"SELECT * FROM unnest($1::bigint[]) AS nodes (value), LATERAL ({each}) AS ends", *parameters
        )
        return [(node, lowest, others or []) for node, lowest, others in rows]

    @asynccontextmanager
    async def transaction(self, slow: bool = False) -> AsyncIterator[Transaction]:
        async with self._connection(None if slow else TIMEOUT_SECONDS) as connection:
            await connection.execute(_SLOW if slow else "BEGIN")
            try:
                yield _Transaction(connection)
            except Exception:
                await connection.execute("ROLLBACK")
                raise
            await connection.execute("COMMIT")

    def merged(self, select: str, node: str, rising: bool) -> str:
        """A few edges of each node show how far the answer can reach, so that no node is read much past that."""
        order, within, end = ("ASC", "<=", "$3") if rising else ("DESC", ">=", "$2")

        def of_all(condition: str, limit: str) -> str:
            each = f"{select} AND {node} = nodes.id {condition} ORDER BY at {order} LIMIT {limit}"
            return f"FROM unnest($1::bigint[]) AS nodes (id), LATERAL ({each}) AS found ORDER BY at {order}"

        reach = f"SELECT at {of_all('', '2 * $4::bigint / (cardinality($1) + 1) + 1')} OFFSET $4 LIMIT 1"
        return f"SELECT found.* {of_all(f'AND at {within} coalesce(({reach}), {end})', '$4')} LIMIT $4"

    async def claim(self, queue: str, limit: int) -> Sequence[tuple[int, Job]]:
        rows = sorted(map(tuple, await self.fetch(_CLAIM, queue, limit)))
        return [(number, Job(queue, born, payload)) for born, number, payload in rows]
