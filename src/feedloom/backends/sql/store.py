import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache

from feedloom.backends.sql.database import Collision, Database
from feedloom.backends.sql.writing import GroupCommit
from feedloom.batching import Batcher
from feedloom.model.changes import Change, Link, Put
from feedloom.model.edges import COUNTED, FIRST_ONE_WAY, Edge, Relation, Side
from feedloom.model.errors import Unavailable
from feedloom.model.ids import MAX_ID
from feedloom.model.records import Key, Kind
from feedloom.ports.store import COMMIT_MS, FAR_ENDS_A_PART, Backlog, Claimed

SCAN_BATCH = 2_000
NODES_AT_ONCE = 16
PATIENCE_SECONDS = 0.015  # a transaction costs as much as several of the commits in it
# With `expires > $3` SQLite would weigh the index of expiring records, and so compile the statement anew at each run.
_LIVE = "expires NOT BETWEEN 1 AND $3"
_INDEX_INCOMING = (
    f"CREATE INDEX IF NOT EXISTS edges_in ON edges (relation, target, at, source) WHERE relation < {FIRST_ONE_WAY}"
)

_Write = tuple[float, Sequence[Change], Sequence[Claimed]]
"""When it was asked for, what it changes, and the jobs that it finishes."""


class SqlStore:
    def __init__(self, database: Database, now: Callable[[], int]) -> None:
        self._database, self._now = database, now
        self._fetch = database.fetch
        self._counting = True
        self._writes = Batcher[_Write, None](self._write, patience=PATIENCE_SECONDS)

    async def close(self) -> None:
        await self._writes.idle()

    async def commit(self, changes: Sequence[Change]) -> None:
        await self._writes((time.monotonic(), changes, ()))

    async def finish(self, jobs: Sequence[Claimed]) -> None:
        await self._writes((time.monotonic(), (), jobs))

    async def _write(self, writes: list[_Write]) -> Sequence[Exception | None]:
        for _ in range(5):
            with suppress(Collision):
                async with self._database.transaction() as transaction:
                    late = bisect_left(writes, time.monotonic() - COMMIT_MS / 2_000, key=lambda write: write[0])
                    group = GroupCommit(self._database, transaction, self._now(), self._counting)
                    outcomes = await group.apply([changes for _, changes, _ in writes[late:]])
                    if finished := [job.receipt for _, _, jobs in writes for job in jobs]:
                        await transaction.fetch("DELETE FROM outbox WHERE id = ANY($1)", finished)
                return [Unavailable("the store is too busy")] * late + [*outcomes]
        raise Unavailable("the store is too busy")

    async def records(self, kind: Kind, keys: Sequence[Key]) -> list[bytes | None]:
        names = list(map(str, keys))
        select = f"SELECT key, value FROM records WHERE kind = $1 AND key = ANY($2) AND {_LIVE}"
        found = {row[0]: row[1] for row in await self._fetch(select, int(kind), names, self._now())}
        return [found.get(name) for name in names]

    async def edges(
        self, side: Side, nodes: Sequence[int], limit: int, before: int = MAX_ID, after: int = 0, rising: bool = False
    ) -> list[Edge]:
        select, node = _edges_of(side)
        if len(nodes) == 1:
            query = f"{select} AND {node} = $1 ORDER BY at {'ASC' if rising else 'DESC'} LIMIT $4"
            return await self._database.fetch_pairs(query, nodes[0], after, before, limit)
        query = self._database.merged(select, node, rising)
        return await self._database.fetch_pairs(query, list(nodes), after, before, limit)

    async def far_ends(self, side: Side, nodes: Sequence[int]) -> AsyncIterator[tuple[int, list[int]]]:
        select, column = _edges_of(side)
        select += f" AND {column} = nodes.value ORDER BY at DESC LIMIT $4"
        for start in range(0, len(nodes), NODES_AT_ONCE):
            some = list(nodes[start : start + NODES_AT_ONCE])
            for node, lowest, ends in await self._database.fetch_ends(select, some, 0, MAX_ID, FAR_ENDS_A_PART):
                yield node, ends
                while len(ends) == FAR_ENDS_A_PART:
                    ((_, lowest, ends),) = await self._database.fetch_ends(select, [node], 0, lowest, FAR_ENDS_A_PART)
                    yield node, ends

    async def linked(self, relation: Relation, source: int, targets: Sequence[int]) -> set[int]:
        select = "SELECT target FROM edges WHERE relation = $1 AND source = $2 AND target = ANY($3)"
        return {target for (target,) in await self._fetch(select, int(relation), source, list(targets))}

    async def counts(self, sides: Sequence[Side], nodes: Sequence[int]) -> list[list[int]]:
        found: dict[tuple[int, int], int] = {}
        for node, side, n in await self._fetch("SELECT node, side, n FROM counts WHERE node = ANY($1)", list(nodes)):
            found[node, side] = found.get((node, side), 0) + n
        return [[max(0, found.get((node, side.number), 0)) for node in nodes] for side in sides]

    async def recount(self) -> None:
        async with self._database.transaction(slow=True) as transaction:
            await transaction.fetch("DELETE FROM counts")
            for side in COUNTED:
                where, node = _rows_of(side)
                await transaction.fetch(
                    f"""INSERT INTO counts (node, side, shard, n) SELECT {node}, {side.number}, 0, count(*)
                        FROM edges WHERE {where} GROUP BY {node}"""
                )

    @asynccontextmanager
    async def filling(self) -> AsyncIterator[None]:
        """Edges come in no order of their targets, so each would rewrite a page of that index, and one of counts."""
        async with self._database.transaction(slow=True) as transaction:
            await transaction.fetch("DROP INDEX IF EXISTS edges_in")
        self._counting = False
        try:
            yield
        finally:
            self._counting = True
        async with self._database.transaction(slow=True) as transaction:
            await transaction.fetch(_INDEX_INCOMING)
        await self.recount()

    async def scan_records(self, *kinds: Kind) -> AsyncIterator[list[Put]]:
        select = f"SELECT key, value, expires FROM records WHERE kind = $1 AND key > $2 AND {_LIVE} ORDER BY key"
        for kind in kinds:
            last = ""
            while rows := await self._fetch(f"{select} LIMIT {SCAN_BATCH}", int(kind), last, self._now()):
                yield [Put(kind, key, value, expires=expires) for key, value, expires in rows]
                last = rows[-1][0]

    async def scan_edges(self, *relations: Relation) -> AsyncIterator[list[Link]]:
        select = f"""SELECT source, target, at FROM edges WHERE relation = $1 AND (source, target) > ($2, $3)
                     ORDER BY source, target LIMIT {SCAN_BATCH}"""
        for relation in relations:
            source = target = -1
            while rows := await self._fetch(select, int(relation), source, target):
                yield [Link(relation, *row) for row in rows]
                source, target, _ = rows[-1]

    async def claim(self, queue: str, limit: int) -> list[Claimed]:
        return [Claimed(*each) for each in await self._database.claim(queue, limit)]

    async def backlog(self, queues: Sequence[str]) -> Backlog:
        """One statement, so that a job that moves between queues is seen in one or the other."""
        select = "SELECT count(*), min(born) FROM (SELECT born FROM outbox WHERE queue = ${} ORDER BY born {}) AS q"
        query = " UNION ALL ".join(select.format(n + 1, "LIMIT 100000") for n in range(len(queues)))
        rows = await self._fetch(query, *queues)
        return Backlog(sum(count for count, _ in rows), min((born for count, born in rows if count), default=None))

    async def sweep(self) -> None:
        expired = "expires > 0 AND expires <= $1"
        now = self._now()
        while rows := await self._fetch(f"SELECT kind, key FROM records WHERE {expired} LIMIT {SCAN_BATCH}", now):
            with suppress(Collision):
                async with self._database.transaction() as transaction:
                    delete = f"DELETE FROM records WHERE {expired} AND kind = $2 AND key = $3"
                    await transaction.run_each(delete, [(now, *row) for row in rows])


def _rows_of(side: Side) -> tuple[str, str]:
    """The condition that picks a side's edges, and the column that holds the node."""
    where = f"relation = {side.relation:d}"
    # SQLite uses a partial index only when its condition is spelt out.
    return (f"{where} AND relation < {FIRST_ONE_WAY}", "target") if side.incoming else (where, "source")


@cache
def _edges_of(side: Side) -> tuple[str, str]:
    """Likewise the statement for `at` and `other` between `$2` and `$3`."""
    (where, node), other = _rows_of(side), "source" if side.incoming else "target"
    return f"SELECT at, {other} AS other FROM edges WHERE {where} AND at > $2 AND at < $3", node
