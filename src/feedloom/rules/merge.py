"""Merging cached windows. Only what lies above the highest floor among them is complete."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from feedloom.model.views import Window


def newest(windows: Sequence[Window], before: int, count: int) -> tuple[list[int], bool] | None:
    """Up to `count` ids below `before`, falling, and whether more may follow. None when the store must answer."""
    floor = 0
    found: list[int] = []
    for window in windows:
        if window.floor > floor:
            floor = window.floor
        ids = window.ids
        if ids and ids[-1] > floor:
            end = len(ids) if ids[-1] < before else bisect_left(ids, before)
            if end > count and ids[end - count - 1] > floor:
                floor = ids[end - count - 1]
            found += ids[bisect_right(ids, floor, max(0, end - count), end) : end]
    found.sort()
    merged = list(dict.fromkeys(found[bisect_right(found, floor) :]))
    if floor and not merged:
        return None
    return merged[: -count - 1 : -1], floor > 0 or len(merged) > count


def oldest(windows: Sequence[Window], after: int, count: int) -> tuple[list[int], bool] | None:
    """Up to `count` ids above `after`, rising, and whether more follow. None when the store must answer."""
    if any(window.floor > after for window in windows):
        return None
    merged = sorted({entry for window in windows for entry in window.ids[bisect_right(window.ids, after) :]})
    return merged[:count], len(merged) > count
