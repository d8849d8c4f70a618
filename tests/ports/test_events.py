"""The event log's contract, on every back end."""

from contextlib import AsyncExitStack

import pytest

from feedloom.app import open_log, open_store
from feedloom.model.changes import Outdated, Put
from feedloom.model.events import Liked, PageDue, PostEdited
from feedloom.model.records import Kind
from feedloom.ports.events import DeadLetter
from feedloom.runtime.clock import Clock
from feedloom.settings import Settings
from tests.processes import eventually
from tests.servers import fresh, on
from tests.site import run

SUBSCRIPTIONS = {"one": (Liked, PostEdited), "two": (Liked,), "pages": (PageDue,)}
clock = Clock()


@pytest.fixture(params=on("embedded", "postgres", "cassandra", "kafka", "kafka-sasl"))
def connect(request, tmp_path, cleanup):
    """Opens the log, after closing it if it was open."""
    settings, stack = Settings(data_dir=tmp_path, **cleanup.enter_context(fresh(request.param))), AsyncExitStack()
    cleanup.callback(lambda: run(stack.aclose()))

    async def reopen():
        await stack.aclose()
        store = await stack.enter_async_context(open_store(settings, clock))
        return await stack.enter_async_context(open_log(settings, store, SUBSCRIPTIONS))

    return lambda: run(reopen())


def drain(log, group):
    events = []

    def step():
        if (batch := run(log.take(group, 10))).events:
            events.extend(batch.events)
            run(log.finish(group, batch))
        return run(log.backlog([group])).count == 0

    eventually(step)
    return sorted(events, key=lambda event: event.post)


def test_each_group_gets_the_events_that_it_subscribes_to(connect):
    log, now = connect(), clock.now()
    liked, edited, page = Liked(1, 1, born=now), PostEdited(2, 2, born=now), PageDue(3, [4, 5], born=now)
    run(log.commit([Put(Kind.POST, 1, b"1")], [liked, edited]))
    run(log.publish([page]))
    assert drain(log, "one") == [liked, edited]
    backlog = run(log.backlog(["two"]))
    assert backlog.count > 0
    assert backlog.oldest <= now
    assert (drain(log, "two"), drain(log, "pages")) == ([liked], [page])
    assert run(log.backlog(list(SUBSCRIPTIONS))).oldest is None


def test_a_refused_commit_makes_no_event(connect):
    log = connect()
    with pytest.raises(Outdated):
        run(log.commit([Put(Kind.POST, 1, b"1", expect=b"0")], [Liked(1, 1, born=clock.now())]))
    assert drain(log, "one") == []


def test_an_unfinished_batch_comes_again(connect):
    log, event = connect(), Liked(1, 1, born=clock.now())
    run(log.commit([], [event]))
    assert eventually(lambda: run(log.take("one", 10)).events) == [event]
    assert drain(connect(), "one") == [event]


def test_a_dead_letter_is_replayed_to_its_group_alone(connect):
    log, letter = connect(), DeadLetter("two", Liked(1, 1, born=clock.now()), "boom")
    run(log.bury(letter))
    log = connect()
    assert run(log.dead_letters()) == [letter]
    assert run(log.replay()) == 1
    assert (drain(log, "two"), drain(log, "one"), run(log.dead_letters())) == ([letter.event], [], [])
