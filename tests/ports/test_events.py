"""The event log's contract, on every back end."""

import re
import socket
from contextlib import AsyncExitStack

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from msgspec.structs import replace

from feedloom.app import open_log, open_store
from feedloom.backends.kafka.topics import DEAD, Topics
from feedloom.backends.kafka.url import parse_url
from feedloom.backends.outbox import BATCH_BYTES
from feedloom.model.changes import Outdated, Put
from feedloom.model.errors import Refused, Unavailable
from feedloom.model.events import Liked, PageDue, PostEdited, Staled
from feedloom.model.records import Kind
from feedloom.ports.events import DeadLetter
from feedloom.runtime.clock import Clock
from feedloom.settings import Settings
from tests.processes import eventually
from tests.servers import fresh, on
from tests.site import run, together

SUBSCRIPTIONS = {"one": (Liked, PostEdited, Staled), "two": (Liked,), "pages": (PageDue,)}
clock = Clock()
EVERYWHERE = on("embedded", "postgres", "cassandra", "kafka", "kafka-sasl")
on_kafka = pytest.mark.parametrize("servers", on("kafka"))


@pytest.fixture(params=EVERYWHERE)
def servers(request):
    return request.param


@pytest.fixture
def settings(servers, tmp_path, cleanup):
    return Settings(data_dir=tmp_path, **cleanup.enter_context(fresh(servers)))


@pytest.fixture
def connect(settings, cleanup):
    """Opens the log with some settings changed. Unless it is to run `beside` them, those open are closed first."""
    stack = AsyncExitStack()
    cleanup.callback(lambda: run(stack.aclose()))

    async def reopen(beside=False, serving=True, installation="test", **changes):
        if not beside:
            await stack.aclose()
        store = await stack.enter_async_context(open_store(settings, clock))
        opening = open_log(replace(settings, **changes), store, SUBSCRIPTIONS, installation, serving)
        return await stack.enter_async_context(opening)

    return lambda **options: run(reopen(**options))


def take(log, group, limit=10):
    return eventually(lambda: (batch := run(log.take(group, limit))).events and batch)


def drain(log, group):
    """Each event once: a log is free to repeat them."""
    events = []

    def step():
        if (batch := run(log.take(group, 10))).events:
            events.extend(event for event in batch.events if event not in events)
            run(log.finish(group, batch))
        return run(log.backlog([group])).count == 0

    eventually(step)
    return sorted(events, key=lambda event: getattr(event, "post", 0))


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
    assert take(log, "one").events == [event]
    assert drain(connect(), "one") == [event]


def test_a_dead_letter_is_replayed_to_its_group_alone(connect):
    log, letter = connect(), DeadLetter("two", Liked(1, 1, born=clock.now()), "boom")
    run(log.bury(letter))
    log = connect()
    assert run(log.dead_letters()) == [letter]
    assert run(log.replay()) == 1
    assert (drain(log, "two"), drain(log, "one"), run(log.dead_letters())) == ([letter.event], [], [])


def test_the_oldest_pending_event_dates_the_backlog_wherever_it_stands(connect):
    log, now = connect(), clock.now()
    births = {now - 1_000, now - 9_000, now - 5_000}
    for born in births:
        run(log.publish([PageDue(born, [7], born=born)]))
    while births:
        assert run(log.backlog(["pages"])).oldest <= min(births)
        batch = take(log, "pages", 1)
        run(log.finish("pages", batch))
        births.remove(batch.events[0].born)
        eventually(lambda: run(log.backlog(["pages"])).oldest == min(births, default=None))


def test_what_a_group_publishes_keeps_the_backlog_at_the_age_of_its_cause(connect):
    log, born = connect(), clock.now() - 60_000
    run(log.commit([], [PostEdited(1, 1, born=born)]))
    batch = take(log, "one")
    run(log.publish([PageDue(1, [2], born=born)]))
    run(log.finish("one", batch))
    eventually(lambda: run(log.backlog(["one"])).count == 0)
    assert run(log.backlog(["one", "pages"])).oldest == born


@pytest.mark.parametrize("servers", on("embedded", "postgres"))
def test_the_outbox_bounds_a_batch_by_size_too(connect):
    log, now = connect(), clock.now()
    pages = [PageDue(n, [1 << 60] * (BATCH_BYTES // 20), born=now + n) for n in range(5)]
    run(log.publish(pages))
    first = take(log, "pages")
    run(log.finish("pages", first))
    assert (first.events, drain(log, "pages")) == (pages[:2], pages[2:])


def test_a_large_event_gets_through(connect):
    log, event = connect(), Staled(tuple(f"card:{n:020}" for n in range(100_000)), born=clock.now())
    run(log.publish([event]))
    assert drain(log, "one") == [event]


@pytest.mark.parametrize("servers", on("postgres", "postgres+kafka"))
def test_processes_share_concurrent_commits_and_lose_none(connect):
    logs, seen = [connect(), connect(beside=True)], set()
    together(*(logs[n % 2].commit([], [PostEdited(n, n, born=clock.now())]) for n in range(300)))

    def step():
        for log in logs:
            batch = run(log.take("one", 50))
            seen.update(event.post for event in batch.events)
            run(log.finish("one", batch))
        return run(logs[0].backlog(["one"])).count == 0

    eventually(step)
    assert seen == set(range(300))


@on_kafka
def test_a_batch_that_could_not_be_finished_is_not_skipped(connect):
    log = connect()
    run(log.commit([], [PostEdited(1, post, born=clock.now()) for post in (1, 2)]))
    take(log, "one", 1)
    assert [event.post for event in drain(log, "one")] == [1, 2]


@on_kafka
def test_events_from_before_kafka_from_commands_and_from_an_outage_all_arrive(connect, cleanup):
    unused = cleanup.enter_context(socket.socket())
    unused.bind(("127.0.0.1", 0))
    down = f"kafka://127.0.0.1:{unused.getsockname()[1]}"
    for post, options in enumerate([{"events_url": ""}, {"serving": False}, {"events_url": down}]):
        log = connect(**options)
        run(log.commit([], [PostEdited(1, post, born=clock.now())]))
        assert run(log.backlog(["one"])).count == post + 1
    with pytest.raises(Unavailable):
        run(log.take("one", 10))
    assert [event.post for event in drain(connect(), "one")] == [0, 1, 2]


@on_kafka
def test_events_that_kafka_has_lost_drop_the_caches_and_leave_the_backlog(connect, monkeypatch):
    monkeypatch.setattr("feedloom.backends.kafka.relay.OVERDUE_SECONDS", 0)
    born = clock.now()
    run(connect().publish([PageDue(1, [2], born=born)]))
    log = connect(installation="with-empty-topics")
    eventually(lambda: run(log.backlog(["pages"])).count == 0)
    assert drain(log, "one") == [Staled(born=born)]


@on_kafka
def test_a_replayed_letter_stays_gone_when_kafka_has_forgotten_the_offsets(connect, settings):
    async def start_over():
        topics = Topics(parse_url(settings.events_url), "test", {})
        async with topics.consumer(DEAD) as consumer:
            consumer.assign([place := TopicPartition(topics.name(DEAD), 0)])
            await consumer.commit({place: 0})

    log = connect()
    old, new = (DeadLetter("two", Liked(1, post, born=clock.now()), "boom") for post in (1, 2))
    run(log.bury(old))
    assert run(log.replay()) == 1
    run(log.bury(new))
    run(start_over())
    assert run(log.dead_letters()) == [new]


@on_kafka
def test_a_process_that_stops_asking_gives_up_its_partitions(connect, monkeypatch):
    monkeypatch.setattr("feedloom.backends.kafka.member.IDLE_SECONDS", 3)
    first = connect()
    run(first.commit([], [PostEdited(1, 0, born=clock.now())]))
    drain(first, "one")
    run(first.commit([], [PostEdited(n, n, born=clock.now()) for n in range(1, 20)]))
    assert [event.post for event in drain(connect(beside=True, serving=False), "one")] == list(range(1, 20))


@pytest.mark.parametrize("servers", on("kafka", "kafka-sasl"))
def test_a_topic_that_is_deleted_while_in_use_is_made_again(connect, settings):
    async def delete():
        address = parse_url(settings.events_url)
        admin = AIOKafkaAdminClient(**address.connection)
        await admin.start()
        await admin.delete_topics([f"{address.prefix}.test.two"])
        await admin.close()

    log, events = connect(), [Liked(1, post, born=clock.now()) for post in (1, 2)]
    run(log.commit([], events[:1]))
    assert drain(log, "two") == events[:1]
    run(delete())
    run(log.commit([], events[1:]))
    assert drain(log, "two") == events[1:]


@pytest.mark.parametrize("servers", on("kafka-sasl"))
@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram_takes_the_right_password_alone(connect, settings, mechanism):
    url, event = settings.events_url.replace("PLAIN", mechanism), Liked(1, 1, born=clock.now())
    log = connect(events_url=url)
    run(log.commit([], [event]))
    assert drain(log, "two") == [event]
    with pytest.raises(Unavailable, match="Authentication"):
        run(connect(serving=False, events_url=url.replace("@", "x@")).dead_letters())


@pytest.mark.parametrize("servers", on("kafka-sasl"))
@pytest.mark.parametrize(("old", "new", "cause"), [("@", "x@", "Authentication"), ("&ca=.*", "", "certificate")])
def test_a_wrong_password_or_an_unknown_certificate_is_named(connect, settings, old, new, cause):
    log = connect(serving=False, events_url=re.sub(old, new, settings.events_url))
    with pytest.raises(Unavailable, match=cause):
        run(log.dead_letters())


@pytest.mark.parametrize("servers", ["embedded"])
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "host:port"),
        ("ada:s3cret/x@127.0.0.1:1", "percent-encoded"),
        ("127.0.0.1:1/a b", "topic prefix"),
        ("127.0.0.1:1?partitions=0", "partitions"),
        ("127.0.0.1:1?partition=8", "unknown field `partition`"),
        ("127.0.0.1:1?sasl=PLAIN", "user:password"),
        ("ada:s3cret@127.0.0.1:1?ca=/no/such/file", "ca file"),
    ],
)
def test_a_bad_kafka_url_is_refused_without_its_password(connect, url, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        connect(serving=False, events_url=f"kafka://{url}")
    assert "s3cret" not in str(refusal.value)
