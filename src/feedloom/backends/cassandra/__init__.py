"""The store on Apache Cassandra. docs/stores.md explains the layout."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from feedloom.backends.cassandra.schema import migrate
from feedloom.backends.cassandra.session import connect, parse_url
from feedloom.backends.cassandra.store import CassandraStore


@asynccontextmanager
async def open_cassandra(url: str, now: Callable[[], int]) -> AsyncIterator[CassandraStore]:
    async with connect(parse_url(url)) as session:
        await migrate(session)
        store = CassandraStore(session, now)
        try:
            yield store
        finally:
            await store.close()
