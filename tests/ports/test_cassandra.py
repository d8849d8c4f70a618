"""What only the Cassandra store can get wrong: crashes between writes, skewed clocks, buckets and its settings."""

import asyncio
import random
from collections import Counter
from contextlib import AsyncExitStack
from itertools import count

import pytest

from feedloom.app import open_store
from feedloom.backends.cassandra import lists, turns
from feedloom.backends.cassandra.session import parse_url
from feedloom.model.changes import Job, Link, Put, Unlink
from feedloom.model.edges import Relation, Side
from feedloom.model.errors import Refused, TooLarge, Unavailable
from feedloom.model.records import Kind
from feedloom.runtime.clock import Clock
from feedloom.settings import Settings
from tests.servers import fresh, on
from tests.site import run, together


@pytest.fixture(params=on("cassandra"))
def url(request, cleanup):
    return cleanup.enter_context(fresh(request.param))["store_url"]


@pytest.fixture
def connect(url, tmp_path, cleanup):
    stack = AsyncExitStack()
    cleanup.callback(lambda: run(stack.aclose()))

    def open_one(store_url=url):
        return run(stack.enter_async_context(open_store(Settings(data_dir=tmp_path, store_url=store_url), Clock())))

    return open_one


@pytest.fixture
def move_clock(monkeypatch):
    """Sets how many seconds the writers' clock is off."""
    real = turns._microseconds
    return lambda seconds: monkeypatch.setattr(turns, "_microseconds", lambda: real() + seconds * 1_000_000)


def intercept(store, before):
    """Await `before(n)` ahead of each request that the store sends."""
    session, sent = store._session, count()

    async def send(*arguments):
        await before(next(sent))
        return await type(session)._send(session, *arguments)

    session._send = send


def follow(fan):
    return [Put.claim(Kind.HANDLE, f"h{fan}", fan), Link(Relation.FOLLOW, fan, -fan - 1, fan), Job(f"q{fan}", 1, b"x")]


def traces(store, fan):
    """One number for each thing that `follow` writes."""
    star = -fan - 1
    return [
        run(store.backlog([f"q{fan}"])).count,
        len(run(store.claim(f"q{fan}", 9))),
        len(list(filter(None, run(store.records(Kind.HANDLE, [f"h{fan}"]))))),
        len(run(store.linked(Relation.FOLLOW, fan, [star]))),
        len(run(store.edges(Side.FOLLOWING, [fan], 9))),
        len(run(store.edges(Side.FOLLOWERS, [star], 9))),
        run(store.counts([Side.FOLLOWING], [fan]))[0][0],
        run(store.counts([Side.FOLLOWERS], [star]))[0][0],
    ]


def test_a_writer_that_dies_at_any_request_leaves_all_of_its_commit_or_none(connect, move_clock, monkeypatch):
    monkeypatch.setattr("feedloom.backends.cassandra.session._packs", lambda writes: ([write] for write in writes))
    dying, survivor, outcomes = connect(), connect(), []
    for fan in count(1):

        async def die(sent, last=fan):
            if sent >= last:
                raise Unavailable("dead")

        intercept(dying, die)
        move_clock(fan * 60)
        try:
            run(dying.commit(follow(fan)))
            break
        except Unavailable:
            move_clock(fan * 60 + 30)
            run(survivor.sweep())
        (outcome,) = set(traces(survivor, fan))
        outcomes.append(outcome)
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(0), outcomes.count(1)) >= 5


def test_a_paused_writer_loses_its_turn_and_cannot_commit_later(connect, move_clock):
    paused, rival = connect(), connect()
    reading, resume = asyncio.Event(), asyncio.Event()
    decide = paused._turns._decide

    async def hesitate(*arguments):
        reading.set()
        await resume.wait()
        return await decide(*arguments)

    async def overtake():
        await reading.wait()
        move_clock(30)
        await rival.commit([Put.claim(Kind.HANDLE, "h1", 2)])
        resume.set()

    paused._turns._decide = hesitate
    with pytest.raises(Unavailable):
        together(paused.commit(follow(1)), overtake())
    assert run(rival.records(Kind.HANDLE, ["h1"])) == [b"2"]
    assert run(rival.counts([Side.FOLLOWING], [1])) == [[0]]


def test_the_later_commit_wins_although_its_clock_is_behind(connect, move_clock):
    ahead, behind = connect(), connect()
    move_clock(600)
    run(ahead.commit([Put(Kind.USER, 1, b"1"), Link(Relation.LIKE, 1, 2, 3)]))
    move_clock(0)
    run(behind.commit([Put(Kind.USER, 1, b"2"), Unlink(Relation.LIKE, 1, 2)]))
    assert run(ahead.records(Kind.USER, [1])) == [b"2"]
    assert (run(ahead.edges(Side.LIKERS, [2], 9)), run(ahead.counts([Side.LIKERS], [2]))) == ([], [[0]])


def test_lists_over_many_buckets_read_as_they_do_on_sqlite(connect, monkeypatch):
    monkeypatch.setattr(lists, "EDGES_A_BUCKET", 4)
    store, plain, dice = connect(), connect(""), random.Random(4)
    times = dice.sample([*range(1, 300), *(dice.getrandbits(62) for _ in range(300))], 599)
    for _ in range(12):
        ends = [(Relation.LIKE, dice.randrange(60), dice.randrange(3)) for _ in range(45)]
        changes = [Link(*each, times.pop()) if dice.random() < 0.7 else Unlink(*each) for each in ends]
        together(store.commit(changes), plain.commit(changes))
        for _ in range(12):
            after, before = sorted([dice.choice([0, *times[:2]]), dice.choice([2**63 - 1, *times[2:4]])])
            page = Side.LIKERS, dice.sample(range(3), dice.randint(1, 3)), dice.choice([1, 7, 200]), before, after
            rising = dice.random() < 0.5
            assert run(store.edges(*page, rising)) == run(plain.edges(*page, rising))
        assert run(store.counts([Side.LIKERS], range(3))) == run(plain.counts([Side.LIKERS], range(3)))
    assert run(store.edges(Side.LIKED, range(60), 50)) == run(plain.edges(Side.LIKED, range(60), 50))
    sizes = [size for _, size in run(store._session.fetch("SELECT part, count(*) FROM items GROUP BY part"))]
    assert max(sizes) == 4


def test_a_busy_queue_keeps_moving_to_new_partitions_under_few_names(connect, monkeypatch):
    monkeypatch.setattr(lists, "JOBS_A_BUCKET", 10)
    store, other, seen = connect(), connect(), []
    run(store.commit([Job("q", 0, b"")] * 5))
    for born in range(1, 21):
        run(store.commit([Job("q", born, b"")] * 5))
        claimed = [job for jobs in together(store.claim("q", 3), other.claim("q", 2)) for job in jobs]
        together(store.finish(claimed), other.finish(claimed))
        assert (run(store.backlog(["q"])).count, run(store.backlog(["q"])).oldest) == (5, born)
        seen += [job.receipt for job in claimed]
    assert len(set(seen)) == 100
    assert max(Counter(job.part for job in seen).values()) <= 10
    assert {job.bucket for job in seen} <= {"#0", "#1", "#2"}


@pytest.mark.parametrize(("key_size", "value_size"), [(1, 17 << 20), (70_000, 1)])
def test_what_the_server_would_refuse_is_never_committed_and_fails_no_other_commit(connect, key_size, value_size):
    store = connect()

    async def too_large():
        with pytest.raises(TooLarge):
            await store.commit([*follow(1), Put(Kind.HANDLE, "k" * key_size, bytes(value_size))])

    together(store.commit(follow(2)), too_large(), store.commit(follow(3)))
    assert [set(traces(store, fan)) for fan in (1, 2, 3)] == [{0}, {1}, {1}]
    run(store.commit(follow(1)))


def test_a_commit_that_fills_the_socket_waits_for_it(connect):
    store, value = connect(), bytes(2_000_000)
    run(store.commit([Put(Kind.POST, key, value) for key in range(40)]))
    assert run(store.records(Kind.POST, [0, 39])) == [value, value]


def test_pages_and_scans_do_not_wade_through_deleted_rows(connect, caplog):
    """The server warns of a read that meets 1,000 tombstones, and fails one that meets 100,000."""
    store, gone = connect(), range(1, 1_100)
    run(store.commit([Link(Relation.LIKE, fan, 0, fan) for fan in range(1, 1_200)] + [Put(Kind.USER, 1, b"1")]))
    run(store.commit([each for key in gone for each in (Unlink(Relation.LIKE, key, 0), Put(Kind.POST, key, None))]))
    assert run(store.edges(Side.LIKERS, [0], 2)) == [(1_199, 1_199), (1_198, 1_198)]
    assert run(anext(store.scan_records(Kind.USER))) == [Put(Kind.USER, "1", b"1")]
    assert "tombstone" not in caplog.text


def test_a_refused_permission_is_an_outage_and_no_fault_of_the_event_in_hand(connect):
    with pytest.raises(Unavailable):
        run(connect()._session.fetch("ALTER ROLE cassandra WITH superuser = true"))  # no role may set its own


def test_recount_mends_a_count(connect):
    store = connect()
    run(store.commit([Link(Relation.LIKE, 1, 2, 3)]))
    run(
        store._session.fetch(
            f"UPDATE buckets SET live = 7 WHERE node = 2 AND list = '{Side.LIKERS.number}' AND name = ''"
        )
    )
    assert run(store.counts([Side.LIKERS], [2])) == [[7]]
    run(store.recount())
    assert run(store.counts([Side.LIKERS], [2])) == [[1]]


def test_a_keyspace_that_cannot_be_used_safely_is_refused(connect, url):
    with pytest.raises(Refused, match="cannot keep 9 copies"):
        connect(url.replace("replication=1", "replication=9"))
    with pytest.raises(Refused, match="cannot use Cassandra") as refusal:
        connect(url.replace(":cassandra@", ":mistaken@"))
    assert "mistaken" not in str(refusal.value)
    run(connect()._session.fetch("UPDATE version SET step = 99 WHERE id = 0 IF EXISTS"))
    with pytest.raises(Refused, match="newer release"):
        connect()


def test_the_url_gives_safe_defaults():
    options = parse_url("cassandra://me:p%40ss@one,two/feeds")
    assert (options.hosts, options.port, options.keyspace, options.password) == (["one", "two"], 9042, "feeds", "p@ss")
    assert (options.replication, options.consistency) == (3, "QUORUM")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("one/feeds?consistency=ONE", "consistency"),
        ("one/feeds?consistency=LOCAL_QUORUM", "datacenter"),
        ("one/feeds?ssl=true", "ssl"),
        ("one/feeds?ca=ca.pem", "tls=true"),
        ('one/a";b', "keyspace"),
        ("one:port/feeds", "port"),
        ("/feeds", "no host"),
    ],
)
def test_a_bad_url_is_refused_with_the_cause(rest, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        parse_url(f"cassandra://me:secret@{rest}")
    assert "secret" not in str(refusal.value)
