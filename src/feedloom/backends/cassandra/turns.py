"""Transactions over many partitions, which Cassandra lacks.

A writer posts the keys that it will touch on a board, then reads the board. Both go to a quorum, so of two rivals at
least one sees the other, and the younger steps back. The writer then reads its rows, and commits by saving all of its
writes as one `redo` value. Anyone who finds a turn standing too long saves an empty `redo` in its place; whichever
value got there first is carried out. Clocks decide only when that happens, never whether the result is right.
"""

import asyncio
import random
import time
import zlib
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from uuid import UUID, uuid4

from msgspec import Struct, msgpack

from feedloom.backends.cassandra.session import Row, Session, Write
from feedloom.model.errors import TooLarge, Unavailable

PATIENCE_SECONDS = 4
MOST_WRITE_BYTES = 15_000_000  # the server's default limit on a write is 16 MiB
LONGEST_KEY = 16_000  # characters, within the server's 65,535 bytes

_POST = "UPDATE turns USING TIMESTAMP ? SET turn = ?, since = ?, keys = ? WHERE board = 0 AND writer = ?"
_LEAVE = """UPDATE turns USING TIMESTAMP ? AND TTL 3600 SET turn = null, since = null, keys = null, clock = ?
            WHERE board = 0 AND writer = ?"""
_DECIDE = "INSERT INTO commits (writer, turn, redo) VALUES (?, ?, ?) IF NOT EXISTS"
# The emptied row stays a day, to refuse a writer that was only paused.
_FORGET = f"INSERT INTO commits (writer, turn, redo) VALUES (?, ?, 0x) USING TIMESTAMP {2**62} AND TTL 86400"


class Redo(Struct, frozen=True):
    """Part of the stored format. Each statement takes the stamp as its first parameter, so a repeat changes nothing."""

    stamp: int
    stages: list[list[tuple[str, object, list[object]]]]


@dataclass
class Turn:
    writer: UUID
    number: int = 0  # when it was posted, in microseconds
    stamp: int = 0  # later than the writes of every earlier turn, whatever their writers' clocks said
    in_doubt: bool = False


class Turns:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._idle: list[Turn] = []  # a writer's row is used again, so the board gathers no tombstones
        self._busy: set[UUID] = set()

    @asynccontextmanager
    async def take(self, keys: Iterable[object], deadline: float) -> AsyncIterator[Turn]:
        """Keep other turns off the keys. A turn that is in doubt when it ends stays on the board, to be settled."""
        turn = self._idle.pop() if self._idle else Turn(uuid4())
        self._busy.add(turn.writer)
        try:
            await self._wait(turn, {zlib.crc32(str(key).encode()) for key in keys}, deadline)
            yield turn
        finally:
            self._busy.discard(turn.writer)
            if not turn.in_doubt:
                with suppress(Unavailable):
                    await self._leave(turn)
                self._idle.append(turn)

    async def commit(self, turn: Turn, *stages: Iterable[Write]) -> None:
        """Apply the stages one after another, all or none."""
        redo = Redo(turn.stamp, [[(cql, part, list(values)) for cql, part, values in stage] for stage in stages])
        if not any(redo.stages):
            return
        saved = zlib.compress(msgpack.encode(redo), 1)
        values = [saved, *(each for stage in redo.stages for *_, values in stage for each in values)]
        if any(map(_is_too_large, values)):  # once committed, a write must not be refused
            raise TooLarge("too much for one commit")
        turn.in_doubt = True
        if await self._decide(turn, saved) != saved:
            raise Unavailable("the store is too busy")
        await self._carry_out(turn, redo)
        turn.in_doubt = False

    async def settle(self) -> list[Row]:
        """Finish or cancel the turns that have stood too long, and return the board as it was."""
        board = await self._session.fetch("SELECT writer, turn, since, keys, clock FROM turns WHERE board = 0")
        for writer, number, *_ in board:
            if number and writer not in self._busy and _microseconds() - number > PATIENCE_SECONDS * 1e6:
                turn = Turn(writer, number, _later_than(board))
                if saved := await self._decide(turn, b""):
                    redo = msgpack.decode(zlib.decompress(saved), type=Redo)
                    turn.stamp = max(turn.stamp, redo.stamp)
                    await self._carry_out(turn, redo)
                await self._leave(turn)
        return board

    async def _wait(self, turn: Turn, keys: set[int], deadline: float) -> None:
        since, posted, yielding = _microseconds(), msgpack.encode(keys), False
        while time.monotonic() < deadline:
            if not yielding:
                turn.number = max(_microseconds(), turn.number + 2)
                await self._session.fetch(_POST, turn.number, turn.number, since, posted, turn.writer)
            board = await self.settle()
            rivals = [
                (their_since, writer)
                for writer, _, their_since, theirs, _ in board
                if theirs and writer != turn.writer and not keys.isdisjoint(msgpack.decode(theirs))
            ]
            if not rivals and not yielding:
                turn.stamp = _later_than(board)
                return
            was_yielding, yielding = yielding, any(rival < (since, turn.writer) for rival in rivals)
            if yielding and not was_yielding:
                await self._leave(turn)
            if rivals:
                await asyncio.sleep(random.uniform(0.001, 0.004) + (_microseconds() - since) / 2e7)
        raise Unavailable("the store is too busy")

    async def _decide(self, turn: Turn, redo: bytes) -> bytes:
        ((won, *standing),) = await self._session.fetch(_DECIDE, turn.writer, turn.number, redo)
        return redo if won else bytes(standing[-1])

    async def _carry_out(self, turn: Turn, redo: Redo) -> None:
        for stage in redo.stages:
            await self._session.write((cql, part, (redo.stamp, *values)) for cql, part, values in stage)
        await self._session.fetch(_FORGET, turn.writer, turn.number)

    async def _leave(self, turn: Turn) -> None:
        await self._session.fetch(_LEAVE, turn.number + 1, turn.stamp, turn.writer)


def _is_too_large(value: object) -> bool:
    return isinstance(value, bytes | str) and len(value) > (LONGEST_KEY if isinstance(value, str) else MOST_WRITE_BYTES)


def _later_than(board: list[Row]) -> int:
    return max([_microseconds(), *(clock + 1 for *_, clock in board if clock)])


def _microseconds() -> int:
    return time.time_ns() // 1_000
