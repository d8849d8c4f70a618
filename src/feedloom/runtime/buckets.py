"""Trend buckets in the store. Each is two records: counts, kept for a week, and the far larger rest, kept for hours."""

import asyncio
from collections.abc import Mapping, Sequence

from datasketches import count_min_sketch
from msgspec import json

from feedloom.model.changes import Outdated, Put
from feedloom.model.records import Kind
from feedloom.ports.store import Store
from feedloom.rules.buckets import Bucket, StoredCounts, StoredDetail, Voice
from feedloom.rules.trends import Slot
from feedloom.runtime.loading import load_records

_AT_ONCE = 8  # buckets read or written together
_SLICE = 500  # posts added between two turns of the event loop
_REDELIVERY_MS = 600_000


async def load_sketches(store: Store, slots: Sequence[Slot]) -> dict[Slot, count_min_sketch]:
    found = {}
    stored = await load_records(store, Kind.TREND_COUNTS, StoredCounts, list(map(str, slots)))
    for slot, counts in zip(slots, stored, strict=True):
        if counts:
            found[slot] = counts.sketch()
            await asyncio.sleep(0)
    return found


async def load_buckets(store: Store, slots: Sequence[Slot]) -> dict[Slot, Bucket]:
    sketches = await load_sketches(store, slots)
    found = {}
    for slot, sketch in sketches.items():
        (detail,) = await load_records(store, Kind.TREND_DETAIL, StoredDetail, [str(slot)])
        found[slot] = Bucket(sketch, detail)
        await asyncio.sleep(0)
    return found


async def add_to_buckets(store: Store, voices: Mapping[Slot, Sequence[Voice]], now: int) -> None:
    """Workers merge by compare-and-set: one that loses a race adds its posts to the winner's bucket."""
    slots = sorted(voices)
    for start in range(0, len(slots), _AT_ONCE):
        while not await _try_adding(store, {slot: voices[slot] for slot in slots[start : start + _AT_ONCE]}, now):
            pass


async def _try_adding(store: Store, voices: Mapping[Slot, Sequence[Voice]], now: int) -> bool:
    keys = list(map(str, voices))
    # Counts first, since they are the commit's condition: detail that is newer than they are then fails it.
    olds = await store.records(Kind.TREND_COUNTS, keys)
    details = await load_records(store, Kind.TREND_DETAIL, StoredDetail, keys)
    puts = []
    for (slot, heard), old, detail in zip(voices.items(), olds, details, strict=True):
        bucket = Bucket(json.decode(old, type=StoredCounts).sketch(), detail) if old else Bucket.empty(slot.width)
        changed = False
        for start in range(0, len(heard), _SLICE):
            changed |= bucket.add(heard[start : start + _SLICE])
            await asyncio.sleep(0)
        if changed:
            counts, detail = bucket.stored()
            puts += [
                Put(Kind.TREND_COUNTS, str(slot), json.encode(counts), expect=old, expires=slot.expires),
                Put.of(Kind.TREND_DETAIL, str(slot), detail, expires=max(slot.leaves_windows, now + _REDELIVERY_MS)),
            ]
    try:
        if puts:
            await store.commit(puts)
    except Outdated:
        return False
    return True
