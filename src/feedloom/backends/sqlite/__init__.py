"""The embedded store.

Statements run on the event loop: they take microseconds, and a thread would wait for the GIL after every row.
Only a commit, which waits for the disk, runs in a thread.
"""

import asyncio
import fcntl
import re
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from functools import lru_cache
from pathlib import Path
from typing import IO

import sqlalchemy
from msgspec import json
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from feedloom.backends.sql.database import Row, Transaction
from feedloom.backends.sql.migrations import migrate
from feedloom.backends.sql.store import SqlStore
from feedloom.model.changes import Job
from feedloom.model.errors import Refused, Unavailable

LOCK_WAIT_SECONDS = 5
_FAULTS_OF_THE_FILE = sqlite3.OperationalError, sqlite3.DatabaseError  # locked, full or damaged


@asynccontextmanager
async def open_sqlite(path: Path, now: Callable[[], int], cache_bytes: int) -> AsyncIterator[SqlStore]:
    try:
        await asyncio.to_thread(_prepare, path)
    except (sqlite3.DatabaseError, sqlalchemy.exc.DatabaseError) as error:
        raise Refused(f"cannot open {path}: {getattr(error, 'orig', error)}") from None
    with (
        closing(_connect(path)) as reader,
        closing(_connect(path)) as writer,
        path.with_name(f"{path.name}-turn").open("a") as lock,
        ThreadPoolExecutor(1) as thread,
    ):
        writer.executescript(
            f"PRAGMA cache_size = -{cache_bytes >> 10}; PRAGMA wal_autocheckpoint = 4000; PRAGMA busy_timeout = 0"
        )
        store = SqlStore(_Database(reader, writer, lock, thread), now)
        try:
            yield store
        finally:
            await store.close()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    # The file is not mapped: a reader would have to map it anew after every commit.
    connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864")
    return connection


# SQLite refuses at once, instead of waiting, when two processes switch a new file to WAL together.
@retry(
    retry=retry_if_exception_type(sqlite3.OperationalError),
    stop=stop_after_delay(2),
    wait=wait_fixed(0.05),
    reraise=True,
)
def _prepare(path: Path) -> None:
    with closing(_connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    engine = sqlalchemy.create_engine("sqlite://", creator=lambda: _connect(path), poolclass=sqlalchemy.NullPool)
    with engine.begin() as migrating:
        migrating.exec_driver_sql("BEGIN IMMEDIATE")
        migrate(migrating)


@lru_cache(512)
def _dialect(sql: str) -> str:
    """Given a bare parameter as its limit, newer versions of SQLite compile a statement anew at each run."""
    sql = re.sub(r"= ANY\((\$\d+)\)", r"IN (SELECT value FROM json_each(\1))", sql)
    return sql.replace("LIMIT $", "LIMIT +$").replace("$", "?")


class _Connection:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    async def fetch(self, sql: str, *parameters: object) -> Sequence[Row]:
        values = [json.encode(each).decode() if type(each) is list else each for each in parameters]
        try:
            return self.connection.execute(_dialect(sql), values).fetchall()
        except sqlite3.DatabaseError as error:
            if type(error) in _FAULTS_OF_THE_FILE:
                raise Unavailable(f"the store failed: {error}") from error
            raise

    async def run_each(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.connection.executemany(_dialect(sql), rows)

    async def changed_by(self, sql: str, rows: Sequence[Row]) -> Sequence[Row]:
        execute, statement = self.connection.cursor().execute, _dialect(sql)
        return [row for row in rows if execute(statement, row).rowcount]


class _Database:
    row_lock = ""
    count_shard = 0

    def __init__(
        self, reader: sqlite3.Connection, writer: sqlite3.Connection, lock: IO[str], thread: ThreadPoolExecutor
    ) -> None:
        self._reader, self._writer = _Connection(reader), _Connection(writer)
        self._lock, self._thread = lock, thread
        self._turn = asyncio.Lock()

    def fetch(self, sql: str, *parameters: object) -> Coroutine[None, None, Sequence[Row]]:
        """By the writer while it is free: every commit empties the other connection's cache of pages."""
        return (self._reader if self._turn.locked() else self._writer).fetch(sql, *parameters)

    async def fetch_pairs(self, sql: str, *parameters: object) -> list[tuple[int, int]]:
        (columns,) = await self.fetch(f"SELECT json_group_array(at), json_group_array(other) FROM ({sql})", *parameters)
        return list(zip(*map(json.decode, columns), strict=True))

    async def fetch_ends(self, select: str, *parameters: object) -> Sequence[tuple[int, int, list[int]]]:
        each = f"SELECT printf('[%d,%d,%s]', nodes.value, min(at), json_group_array(other)) FROM ({select})"
        rows = await self.fetch(f"SELECT ({each}) FROM json_each($1) AS nodes", *parameters)
        return [json.decode(row) for (row,) in rows]

    @asynccontextmanager
    async def transaction(self, slow: bool = False) -> AsyncIterator[Transaction]:
        in_thread = asyncio.get_running_loop().run_in_executor
        async with self._turn:
            try:
                await self._begin()
                yield self._writer
                await in_thread(self._thread, self._writer.connection.commit)
            except BaseException as error:
                await in_thread(self._thread, self._writer.connection.rollback)
                if type(error) in _FAULTS_OF_THE_FILE:
                    raise Unavailable(f"the store cannot write: {error}") from error
                raise
            finally:
                fcntl.flock(self._lock, fcntl.LOCK_UN)

    async def _begin(self) -> None:
        """Another process, such as an import, may be writing.

        Before 3.51.3 a commit that races another connection's checkpoint can damage the file. SQLite's own lock ends
        before the checkpoint that follows a commit, so writers take turns by one more.
        """
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._writer.connection.execute("BEGIN IMMEDIATE")
                return
            except (BlockingIOError, sqlite3.OperationalError) as error:
                busy = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_BUSY) & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise Unavailable(f"the store cannot write: {'it is locked' if busy else error}") from error
            await asyncio.sleep(0.002)

    def merged(self, select: str, node: str, rising: bool) -> str:
        """SQLite leaves a node's edges by itself once they no longer make the limit."""
        return f"{select} AND {node} = ANY($1) ORDER BY at {'ASC' if rising else 'DESC'} LIMIT $4"

    async def claim(self, queue: str, limit: int) -> Sequence[tuple[int, Job]]:
        """Only one process serves from a SQLite file, so there is no one to keep off a job."""
        rows = await self.fetch(
            "SELECT id, born, payload FROM outbox WHERE queue = $1 ORDER BY born LIMIT $2", queue, limit
        )
        return [(number, Job(queue, born, payload)) for number, born, payload in rows]
