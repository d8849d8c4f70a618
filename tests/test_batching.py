import asyncio
import itertools

from feedloom import batching
from tests.site import run


def test_callers_who_come_during_a_lull_join_the_batch_and_a_lone_one_never_waits(monkeypatch):
    batches, late = [], []

    async def record(items):
        batches.append(items)
        return items

    async def calls():
        batcher = batching.Batcher(record, patience=1)

        async def lull(*_):
            late.append(batcher("late"))

        monkeypatch.setattr(batching, "lull", lull)
        await batcher("alone")
        await asyncio.gather(batcher("one"), batcher("two"))
        await batcher("next")

    run(calls())
    assert batches == [["alone"], ["one", "two"], ["next", "late"]]


def test_a_busy_process_waits_only_until_the_batch_is_worth_its_trip(monkeypatch):
    sizes = []

    async def record(items):
        sizes.append(len(items))
        return items

    async def calls():
        batcher = batching.Batcher(record, patience=5)
        await asyncio.gather(batcher("one"), batcher("two"))
        pause = asyncio.sleep

        async def another_comes(_):
            batcher("late")
            await pause(0)

        with monkeypatch.context() as busy:
            busy.setattr(batching.time, "process_time", itertools.count(step=60).__next__)
            busy.setattr(asyncio, "sleep", another_comes)
            await batcher("first")

    run(calls())
    assert sizes == [2, batching.WORTH_A_TRIP]
