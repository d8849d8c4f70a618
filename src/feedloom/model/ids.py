"""Snowflake ids: 41 bits of milliseconds, 10 of node, 12 of sequence. They sort by time."""

from datetime import UTC, datetime, timedelta

EPOCH_MS = 946_684_800_000  # 2000-01-01, so that imported history fits
MAX_ID = (1 << 63) - 1
NODES = 512  # the upper half of the node numbers is left to imported posts
SEQUENCES = 1 << 12
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def id_at(ms: int, node: int = 0, sequence: int = 0) -> int:
    """The id made at a Unix time in milliseconds; by default the lowest one."""
    return (ms - EPOCH_MS) << 22 | node << 12 | sequence


def imported_id(ms: int, serial: int) -> int:
    """An id in the past that no running node can have given out."""
    return id_at(ms, NODES) | serial % (NODES * SEQUENCES)


def ms_of(snowflake: int) -> int:
    return (snowflake >> 22) + EPOCH_MS


def time_at(ms: int) -> datetime:
    return _UNIX_EPOCH + timedelta(milliseconds=ms)


def time_of(snowflake: int) -> datetime:
    return time_at(ms_of(snowflake))


def parse_id(text: str) -> int | None:
    if text.isascii() and text.isdigit() and len(text) < 20 and (value := int(text)) <= MAX_ID:
        return value
    return None
