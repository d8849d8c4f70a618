"""Many commits as one transaction: one flush to disk, and one update of each count however many edges changed it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from feedloom.backends.sql.database import Database, Row, Transaction
from feedloom.model.changes import Change, Job, Link, Outdated, Put, Unlink
from feedloom.model.edges import COUNTED

_RecordKey = tuple[int, str]

_INSERT = "INSERT INTO records (kind, key, value, expires) VALUES ($1, $2, $3, $4)"
_UPSERT = f"{_INSERT} ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value, expires = excluded.expires"
_DELETE = "DELETE FROM records WHERE kind = $1 AND key = $2"
_LINK = "INSERT INTO edges (relation, source, target, at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING"
_UNLINK = "DELETE FROM edges WHERE relation = $1 AND source = $2 AND target = $3"
_COUNT = """INSERT INTO counts (node, side, shard, n) VALUES ($1, $2, $3, $4)
            ON CONFLICT (node, side, shard) DO UPDATE SET n = counts.n + excluded.n"""
_ENQUEUE = "INSERT INTO outbox (queue, born, payload) VALUES ($1, $2, $3)"

_COUNTED_ENDS = defaultdict[int, list[tuple[int, int]]](list)  # relation → (side, column of the counted node)
for _side in COUNTED:
    _COUNTED_ENDS[_side.relation].append((_side.number, 2 if _side.incoming else 1))


class GroupCommit:
    def __init__(self, database: Database, transaction: Transaction, now: int, counting: bool) -> None:
        self._database, self._transaction, self._now, self._counting = database, transaction, now, counting
        self._stored: dict[_RecordKey, bytes | None] = {}  # what conditions were checked against, if there is a row
        self._puts: dict[_RecordKey, Put] = {}
        self._claims: set[_RecordKey] = set()
        self._unlinks: set[tuple[int, int, int]] = set()
        self._links: dict[tuple[int, int, int], int] = {}
        self._jobs: list[Row] = []

    async def apply(self, commits: Sequence[Sequence[Change]]) -> list[Outdated | None]:
        conditions = [[c for c in commit if isinstance(c, Put) and c.expect is not ...] for commit in commits]
        await self._look_up([put for puts in conditions for put in puts])
        outcomes: list[Outdated | None] = []
        for commit, puts in zip(commits, conditions, strict=True):
            failed = next((put for put in puts if put.expect != self._value(put)), None)
            outcomes.append(Outdated(failed) if failed else None)
            if not failed:
                self._gather(commit)
        await self._write()
        return outcomes

    async def _look_up(self, conditions: Sequence[Put]) -> None:
        keys = defaultdict[int, list[str]](list)
        for put in conditions:
            keys[int(put.kind)].append(str(put.key))
        select = "SELECT key, value, expires FROM records WHERE kind = $1 AND key = ANY($2) ORDER BY key"
        for kind in sorted(keys):
            rows = await self._transaction.fetch(f"{select} {self._database.row_lock}", kind, keys[kind])
            self._stored |= {(kind, key): None if 0 < expires <= self._now else value for key, value, expires in rows}

    def _value(self, put: Put) -> bytes | None:
        key = int(put.kind), str(put.key)
        return self._puts[key].value if key in self._puts else self._stored.get(key)

    def _gather(self, commit: Sequence[Change]) -> None:
        for change in commit:
            if isinstance(change, Link):
                self._links.setdefault((int(change.relation), change.source, change.target), change.at)
            elif isinstance(change, Put):
                key = int(change.kind), str(change.key)
                self._puts[key] = change
                if change.expect is None and key not in self._stored:
                    self._claims.add(key)
            elif isinstance(change, Job):
                self._jobs.append((change.queue, change.born, change.payload))
            elif isinstance(change, Unlink):
                edge = int(change.relation), change.source, change.target
                self._links.pop(edge, None)
                self._unlinks.add(edge)

    async def _write(self) -> None:
        """Rows go in key order, so that transactions wait for one another instead of deadlocking."""
        run_each = self._transaction.run_each
        kept = sorted((*key, put.value, put.expires) for key, put in self._puts.items() if put.value is not None)
        # A missing row cannot be locked. A plain insert makes the loser of a race for it collide, and look again.
        await run_each(_INSERT, [row for row in kept if row[:2] in self._claims])
        await run_each(_UPSERT, [row for row in kept if row[:2] not in self._claims])
        await run_each(_DELETE, sorted(key for key, put in self._puts.items() if put.value is None))

        removed = await self._change_edges(_UNLINK, sorted(self._unlinks))
        added = await self._change_edges(_LINK, sorted((*edge, at) for edge, at in self._links.items()))
        deltas = _count(added)
        deltas.subtract(_count(removed))
        shard = self._database.count_shard
        await run_each(_COUNT, sorted((*key, shard, delta) for key, delta in deltas.items() if delta))
        await run_each(_ENQUEUE, self._jobs)

    async def _change_edges(self, sql: str, rows: Sequence[Row]) -> Sequence[Row]:
        """Returns the rows that are to be counted."""
        if self._counting:
            return await self._transaction.changed_by(sql, rows)
        await self._transaction.run_each(sql, rows)
        return ()


def _count(edges: Sequence[Row]) -> Counter[tuple[int, int]]:
    return Counter([(edge[column], side) for edge in edges for side, column in _COUNTED_ENDS[edge[0]]])
