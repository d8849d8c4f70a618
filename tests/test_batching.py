import asyncio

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
