"""The tables. A change is one more step at the end of `STEPS`, whose statements must be safe to repeat."""

import asyncio
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid4, uuid5

import cassandra
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from feedloom.backends.cassandra.session import OUT_OF_REACH, SETTING, Session
from feedloom.model.errors import Refused, Unavailable

_LEASE_SECONDS = 60
_FAULTS = (cassandra.DriverException, Unavailable, *OUT_OF_REACH)
_LEVELED = "compaction = {'class': 'LeveledCompactionStrategy'}"


def _table(name: str, columns: str, *options: str) -> str:
    # A read asks a spare replica early, instead of timing out on a node that has only just died.
    settings = " AND ".join([*options, "speculative_retry = 'MIN(99p,100ms)'"])
    return f"CREATE TABLE IF NOT EXISTS {name} ({columns}) WITH {settings}"


STEPS = [
    [
        _table("records", "part text, key text, value blob, expires bigint, PRIMARY KEY (part, key)"),
        _table("links", "edge text PRIMARY KEY, at bigint, buckets frozen<list<text>>"),
        _table(
            "buckets",
            "node bigint, list text, name text, part blob, live int, used int, low bigint, high bigint,"
            " PRIMARY KEY (node, list, name)",
            _LEVELED,
        ),
        _table(
            "items",
            "part blob, at bigint, other bigint, payload blob, claimed boolean, PRIMARY KEY (part, at, other)",
            "CLUSTERING ORDER BY (at DESC, other DESC)",
        ),
        _table(
            "turns",
            "board int, writer uuid, turn bigint, since bigint, keys blob, clock bigint, PRIMARY KEY (board, writer)",
            _LEVELED,
            "gc_grace_seconds = 3600",  # a turn that comes back from the dead is merely settled once more
        ),
        _table(
            "commits", "writer uuid, turn bigint, redo blob, PRIMARY KEY ((writer, turn))", "gc_grace_seconds = 10800"
        ),
    ],
]


async def migrate(session: Session) -> None:
    try:
        step = await _upgrade(session, uuid4())
    except _FAULTS as error:
        cause = error.__cause__ or error
        raise Refused(f"cannot set up the keyspace {session.options.keyspace}: {cause}", SETTING) from None
    if step > len(STEPS):
        raise Refused(f"the keyspace {session.options.keyspace} was written by a newer release of Feedloom", SETTING)


# A change of schema takes a moment to reach every node.
@retry(retry=retry_if_exception_type(_FAULTS), stop=stop_after_attempt(4), wait=wait_exponential(0.5), reraise=True)
async def _upgrade(session: Session, holder: UUID) -> int:
    def define(cql: str) -> Any:
        return asyncio.to_thread(session.driver.execute, session.qualified(cql), timeout=_LEASE_SECONDS)

    keyspace, copies = session.options.keyspace, session.options.replication
    known = session.driver.cluster.metadata
    if keyspace not in known.keyspaces:
        if (nodes := len(known.all_hosts())) < copies:
            raise Refused(f"{nodes} node(s) cannot keep {copies} copies; set replication={nodes}", SETTING)
        strategy = {"class": "NetworkTopologyStrategy", "replication_factor": copies}
        await define(f'CREATE KEYSPACE IF NOT EXISTS "{keyspace}" WITH replication = {strategy}')
    if keyspace not in known.keyspaces or "version" not in known.keyspaces[keyspace].tables:
        # Two nodes that make a table at the same moment would otherwise give it two ids. The lease covers the rest.
        same_id = f"ID = {uuid5(NAMESPACE_OID, keyspace)}"
        await define(_table("version", "id int PRIMARY KEY, step int, holder uuid", same_id))
    lease = f"UPDATE version USING TTL {_LEASE_SECONDS} SET holder = ? WHERE id = 0 IF holder IN (null, ?)"
    while (step := await _step(session)) < len(STEPS):
        if (await session.fetch(lease, holder, holder))[0][0] and step == await _step(session):
            for statement in STEPS[step]:
                await define(statement)
            await session.fetch("UPDATE version SET step = ? WHERE id = 0 IF holder = ?", step + 1, holder)
        else:
            await asyncio.sleep(0.5)
    return step


async def _step(session: Session) -> int:
    return next((step or 0 for (step,) in await session.fetch("SELECT step FROM version WHERE id = 0")), 0)
