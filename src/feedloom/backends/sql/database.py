"""What the SQL store needs of an engine."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from feedloom.model.changes import Job

Row = Sequence[Any]


class Collision(Exception):
    """A transaction lost a race with another, and can be tried again."""


class Transaction(Protocol):
    """Statements take `$1`-style parameters, and a list as `= ANY($1)`."""

    async def fetch(self, sql: str, *parameters: object) -> Sequence[Row]: ...

    async def run_each(self, sql: str, rows: Sequence[Row]) -> None: ...

    async def changed_by(self, sql: str, rows: Sequence[Row]) -> Sequence[Row]:
        """Run a change of `edges` for rows that start with an edge's key, and return those that took effect."""


class Database(Protocol):
    row_lock: str  # the clause that keeps selected rows from changing until the transaction ends
    count_shard: int  # which of a count's rows this process adds to

    async def fetch(self, sql: str, *parameters: object) -> Sequence[Row]: ...

    async def fetch_pairs(self, sql: str, *parameters: object) -> list[tuple[int, int]]:
        """Rows of `at` and `other`. Many come quicker as two arrays than one by one."""

    async def fetch_ends(self, select: str, *parameters: object) -> Sequence[tuple[int, int, list[int]]]:
        """For each `nodes.value` in `$1`: it, and the lowest `at` and every `other` among the rows of `select`."""

    def transaction(self, slow: bool = False) -> AbstractAsyncContextManager[Transaction]:
        """A `slow` transaction has no time limit and keeps other writers out."""

    def merged(self, select: str, node: str, rising: bool) -> str:
        """The statement that runs `select` where the column `node` is each of `$1`, for `$4` rows in order of `at`."""

    async def claim(self, queue: str, limit: int) -> Sequence[tuple[int, Job]]: ...
