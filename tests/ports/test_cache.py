"""The cache's contract, on every back end, and what a shared one must do besides."""

import random
import socket
import time
from contextlib import AsyncExitStack
from uuid import uuid4

import pytest

from feedloom.app import open_cache
from feedloom.backends.valkey.client import TAGS
from feedloom.model.errors import Refused, Unavailable
from feedloom.model.views import Timeline
from feedloom.runtime.clock import Clock
from feedloom.settings import Settings
from tests.processes import eventually
from tests.servers import URLS, fresh, on
from tests.site import run

SHARED = ("valkey", "valkey-cluster", "valkey-tls")
SIZE = 10
BIG = 1 << 62  # ids near this differ by less than a double can tell

shared = pytest.mark.parametrize("servers", on(*SHARED))


@pytest.fixture(params=on("embedded", *SHARED))
def servers(request):
    return request.param


@pytest.fixture
def connect(servers, cleanup):
    """Opens the same cache as often as it is called."""
    urls, stack, name = cleanup.enter_context(fresh(servers)), AsyncExitStack(), uuid4().hex
    cleanup.callback(lambda: run(stack.aclose()))
    return lambda **more: run(
        stack.enter_async_context(open_cache(Settings(timeline_size=SIZE, **urls | more), Clock(), name))
    )


@pytest.fixture
def cache(connect):
    return connect()


def build(cache, reader, ids=(), floor=0):
    run(cache.fill_timeline(reader, run(cache.open_timeline(reader)), Timeline(list(ids), floor, 7)))


def held(cache, reader):
    return sorted(set(run(cache.timeline(reader)).ids))


def listen(cache):
    run(cache.sync())
    heard = []
    cache.watch(lambda keys: heard.append(keys and sorted(keys)))
    return heard


def test_deliveries_reach_only_timelines_that_exist(cache):
    for reader in range(0, 600, 2):
        build(cache, reader, [BIG])
    assert run(cache.deliver([(BIG + 2, range(600)), (BIG + 1, [0, 1])])) == 301
    assert (held(cache, 0), held(cache, 598)) == ([BIG, BIG + 1, BIG + 2], [BIG, BIG + 2])
    assert run(cache.timeline(1)) is None
    assert run(cache.timeline(0)).stamp == 7


def test_posts_that_go_together_reach_and_leave_each_of_their_readers(cache):
    for reader in (1, 2, 3):
        build(cache, reader)
    assert run(cache.deliver([(BIG, [1, 2, 9]), (5, [9, 2, 1]), (7, [2]), (8, [3, 1]), (6, [1, 9])])) == 8
    run(cache.withdraw([(5, [1, 2, 9]), (8, [1])]))
    assert [held(cache, reader) for reader in (1, 2, 3)] == [[6, BIG], [7, BIG], [8]]
    assert run(cache.deliver([(post, [3, 9]) for post in range(1, 3_001)])) == 3_000
    assert held(cache, 3)[-SIZE:] == list(range(3_001 - SIZE, 3_001))
    assert run(cache.timeline(9)) is None


def test_a_trimmed_timeline_is_complete_above_its_floor(cache):
    build(cache, 1)
    posts = [BIG + n + random.Random(n).randrange(6) * 1000 + n // 10 * (1 << 32) for n in range(60)]
    for count, post in enumerate(posts, 1):
        run(cache.deliver([(post, [1])]))
        timeline = run(cache.timeline(1))
        assert list(timeline.ids) == sorted(timeline.ids)
        assert {each for each in posts[:count] if each > timeline.floor} <= set(timeline.ids)
        assert len(timeline.ids) <= SIZE * 1.1
    assert 0 < timeline.floor < max(posts)


def test_a_timeline_that_no_one_reads_for_a_while_misses_nothing(cache):
    build(cache, 1)
    posts = random.Random(1).sample(range(1, 1_000), 100)
    run(cache.deliver([(post, [1]) for post in posts]))
    floor = run(cache.timeline(1)).floor
    assert [post for post in held(cache, 1) if post > floor] == sorted(post for post in posts if post > floor)
    assert floor in posts


def test_what_is_delivered_during_a_rebuild_is_merged_in(cache):
    ticket = run(cache.open_timeline(1))
    run(cache.deliver([(30, [1]), (20, [1])]))
    assert run(cache.timeline(1)).stamp < 0
    run(cache.fill_timeline(1, ticket, Timeline([10, 20], 5, 7)))
    assert (held(cache, 1), run(cache.timeline(1)).floor) == ([10, 20, 30], 5)


def test_a_rebuild_that_was_overtaken_or_wiped_is_void(cache):
    ticket = run(cache.open_timeline(1))
    build(cache, 1, [2])
    run(cache.fill_timeline(1, ticket, Timeline([1], 0, 8)))
    assert held(cache, 1) == [2]
    ticket = run(cache.open_timeline(1))
    run(cache.clear())
    run(cache.fill_timeline(1, ticket, Timeline([1], 0, 8)))
    assert run(cache.timeline(1)) is None


def test_withdrawing_takes_out_every_copy_of_an_id_and_nothing_else(cache):
    build(cache, 1, [1, 256, BIG])
    run(cache.deliver([(256, [1])]))
    run(cache.withdraw([(256, [1, 2]), (3, [1])]))
    assert held(cache, 1) == [1, BIG]
    assert run(cache.timeline(2)) is None


def test_an_unread_timeline_expires(connect):
    cache = connect(inactive_days=1 / 86_400)
    build(cache, 1)
    eventually(lambda: run(cache.deliver([(1, [1])])) == 0)
    assert run(cache.timeline(1)) is None


def test_shedding_drops_idle_timelines(cache):
    build(cache, 1)
    run(cache.put({"other": b"1"}, 60))
    assert run(cache.shed(3_600)) == 0
    time.sleep(0.05)
    assert run(cache.shed(0.01)) == 1
    assert (run(cache.timeline(1)), run(cache.get(["other"]))) == (None, [b"1"])


def test_watchers_hear_of_this_process_at_once(cache):
    heard = listen(cache)
    run(cache.invalidate(["b", "a"]))
    run(cache.clear())
    assert heard == [["a", "b"], None]


def test_values_and_tallies_expire(cache):
    run(cache.put({"a{": b"1", "b}": b"2"}, 60))
    run(cache.put({"brief": b"3"}, 0.05))
    assert run(cache.get(["b}", "none", "a{"])) == [b"2", None, b"1"]
    assert [run(cache.tally("long", 60)) for _ in range(3)] == [1, 2, 3]
    run(cache.tally("short", 0.05))
    time.sleep(0.1)
    assert (run(cache.get(["brief"])), run(cache.tally("short", 60))) == ([None], 1)


@shared
def test_a_copy_that_was_read_before_an_invalidation_is_not_kept(connect):
    slow, writer = connect(), connect()
    copies, ticket = run(slow.recall(["a", "b"]))
    assert copies == [None, None]
    run(writer.invalidate(["a"]))
    run(slow.keep(ticket, {"a": b"old", "b": b"good"}))
    assert run(writer.recall(["a", "b"]))[0] == [None, b"good"]


@shared
def test_other_processes_hear_of_an_invalidation_when_they_sync(connect):
    one, other = connect(), connect()
    heard = listen(other)
    run(one.invalidate(["a"]))
    run(other.sync())
    run(other.sync())
    assert heard == [["a"]]


@shared
def test_a_gap_in_the_news_drops_everything(connect):
    one, other = connect(), connect()
    heard = listen(other)
    run(one.invalidate(["a"]))
    run(one._client.redis.xtrim(one._stream, 1, approximate=False))
    run(other.sync())
    assert heard == [None]


@shared
def test_a_node_with_a_new_history_is_emptied(cache):
    build(cache, 1, [1])
    run(cache._client.redis.delete(cache._client.prefix + b"histories"))
    run(cache.inspect())
    assert run(cache.timeline(1)) is None


@shared
def test_a_wrong_password_is_refused_at_start(connect, servers):
    with pytest.raises(Refused, match="password"):
        connect(cache_url=URLS[servers].replace("@", "wrong@"))


@pytest.mark.parametrize("servers", on("valkey"))
@pytest.mark.parametrize(
    ("ending", "cause"), [("?tls=true", "tls"), ("/99", "DB index"), ("?decode_responses=true", "not a usable")]
)
def test_a_url_that_can_never_work_is_refused_at_start(connect, servers, ending, cause):
    with pytest.raises(Refused, match=cause):
        connect(cache_url=URLS[servers] + ending)


@pytest.mark.parametrize("servers", on("valkey"))
def test_connections_to_a_primary_that_became_a_replica_are_made_anew(cache):
    redis = cache._client.redis
    before = {each["id"] for each in run(redis.client_list())}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        run(redis.replicaof(*silent.getsockname()))
        try:
            with pytest.raises(Unavailable):
                run(cache.put({"a": b"1"}, 60))
            assert str(run(redis.client_id())) not in before
        finally:
            run(redis.replicaof("NO", "ONE"))


@pytest.mark.parametrize("servers", on("valkey-cluster"))
def test_timelines_stay_whole_when_their_slot_moves(cache):
    build(cache, 1, [1])
    redis, (key,) = cache._client.redis, cache._client.timeline_keys([1])
    slot, source = redis.keyslot(key), redis.get_node_from_key(key)
    target = next(node for node in redis.get_primaries() if node.name != source.name)
    password = redis.connection_kwargs["password"]

    def on_node(node, *command):
        return run(node.execute_command(*command))

    source_id, target_id = (on_node(node, "CLUSTER", "MYID") for node in (source, target))
    on_node(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    on_node(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    with pytest.raises(Unavailable):  # one key is there and one is not, so neither node will answer
        run(cache.deliver([(2, [1, 1 + TAGS])]))
    assert cache._client.trusted
    while keys := on_node(source, "CLUSTER", "GETKEYSINSLOT", slot, 1_000):
        on_node(source, "MIGRATE", target.host, target.port, "", 0, 5_000, "AUTH", password, "KEYS", *keys)
    try:
        assert run(cache.deliver([(2, [1])])) == 1
    finally:
        for node in (target, *redis.get_primaries()):
            on_node(node, "CLUSTER", "SETSLOT", slot, "NODE", target_id)
    assert run(cache.deliver([(3, [1])])) == 1
    assert held(cache, 1) == [1, 2, 3]
