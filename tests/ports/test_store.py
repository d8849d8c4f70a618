"""The store's contract, on every back end."""

from contextlib import AsyncExitStack

import pytest

from feedloom.app import open_store
from feedloom.model.changes import Job, Link, Outdated, Put, Unlink
from feedloom.model.edges import Relation, Side
from feedloom.model.errors import Unavailable
from feedloom.model.ids import id_at
from feedloom.model.records import Kind
from feedloom.ports.store import FAR_ENDS_A_PART
from feedloom.settings import Settings
from tests.processes import eventually
from tests.servers import fresh, on
from tests.site import MovableClock, run, scanned, together

clock = MovableClock()
DAY = 86_400_000
START = clock.now() - 4_000 * DAY


def at(n):
    """Ids in order, a day apart."""
    return id_at(START + n * DAY)


@pytest.fixture(params=on("embedded", "postgres", "cassandra"))
def connect(request, tmp_path, cleanup):
    """Opens the same store as often as it is called, as separate processes would."""
    settings, stack = Settings(data_dir=tmp_path, **cleanup.enter_context(fresh(request.param))), AsyncExitStack()
    cleanup.callback(lambda: run(stack.aclose()))

    async def open_one():
        return await stack.enter_async_context(open_store(settings, clock))

    return open_one


@pytest.fixture
def store(connect):
    return run(connect())


async def wins(commit):
    try:
        await commit
    except Outdated:
        return False
    return True


def test_records_are_kept_apart_by_kind_and_can_be_replaced_and_deleted(store):
    run(store.commit([Put(Kind.USER, 1, b"1"), Put(Kind.POST, 1, b"2"), Put(Kind.HANDLE, "it's ü", b"3")]))
    assert run(store.records(Kind.USER, [2, 1, "1"])) == [None, b"1", b"1"]
    assert run(store.records(Kind.HANDLE, ["it's ü"])) == [b"3"]
    run(store.commit([Put(Kind.USER, 1, None), Put(Kind.POST, 1, b"4")]))
    assert (run(store.records(Kind.USER, [1])), run(store.records(Kind.POST, [1]))) == ([None], [b"4"])
    assert run(store.records(Kind.USER, [])) == []


def test_a_commit_whose_condition_fails_changes_nothing(store):
    run(store.commit([Put(Kind.HANDLE, "taken", b"1")]))
    rest = [Put(Kind.USER, 2, b"2"), Link(Relation.FOLLOW, 2, 3, at(1)), Job("q", clock.now(), b"x")]
    for expect in (None, b"9"):
        failing = Put(Kind.HANDLE, "taken", b"2", expect)
        with pytest.raises(Outdated) as raised:
            run(store.commit([Put(Kind.HANDLE, "free", b"2", None), failing, *rest]))
        assert raised.value.put == failing
    assert run(store.records(Kind.HANDLE, ["free", "taken"])) == [None, b"1"]
    assert run(store.records(Kind.USER, [2])) == [None]
    assert run(store.edges(Side.FOLLOWERS, [3], 9)) == []
    assert run(store.backlog(["q"])).count == 0
    run(store.commit([Put(Kind.HANDLE, "taken", b"2", b"1"), *rest]))
    assert run(store.records(Kind.USER, [2])) == [b"2"]


@pytest.mark.parametrize("expect", [None, b"0"])
def test_one_of_many_racing_commits_wins(connect, expect):
    stores = together(connect(), connect())
    run(stores[0].commit([Put(Kind.HANDLE, "prize", expect)]))
    tries = [[Put(Kind.HANDLE, "prize", b"%d" % n, expect), Put(Kind.USER, n, b"1")] for n in range(1, 9)]
    won = together(*(wins(stores[n % 2].commit(changes)) for n, changes in enumerate(tries)))
    assert sum(won) == 1
    assert run(stores[0].records(Kind.HANDLE, ["prize"])) == [b"%d" % (won.index(True) + 1)]
    assert run(stores[1].records(Kind.USER, range(1, 9))) == [b"1" if each else None for each in won]


def test_an_expired_record_is_missing_and_can_be_claimed_again(store):
    soon, later = clock.now() + 60_000, clock.now() + DAY
    run(
        store.commit(
            [Put(Kind.RECEIPT, key, b"1", None, soon) for key in "ab"] + [Put(Kind.RECEIPT, "c", b"1", None, later)]
        )
    )
    clock.ahead += 61_000
    assert run(store.records(Kind.RECEIPT, ["a", "c"])) == [None, b"1"]
    run(store.commit([Put(Kind.RECEIPT, "a", b"2", None)]))
    run(store.sweep())
    assert {(put.key, put.expires) for put in scanned(store.scan_records(Kind.RECEIPT))} == {("a", 0), ("c", later)}


def test_a_store_is_whole_after_filling_even_if_an_earlier_try_failed(store):
    async def fill(fans, fault=None):
        async with store.filling():
            await store.commit([Link(Relation.FOLLOW, fan, 9, at(fan)) for fan in fans])
            if fault:
                raise fault

    with pytest.raises(Unavailable):
        run(fill([1, 2], Unavailable("cut short")))
    run(fill([2, 3]))
    run(store.commit([Link(Relation.FOLLOW, 4, 9, at(4))]))
    assert run(store.edges(Side.FOLLOWERS, [9], 9)) == [(at(fan), fan) for fan in (4, 3, 2, 1)]
    assert run(store.counts([Side.FOLLOWERS, Side.FOLLOWING], [9, 1])) == [[4, 0], [0, 1]]


def test_far_ends_come_whole_and_in_bounded_parts(store):
    fans = {node: list(range(1, node % 3 + 1)) for node in range(100, 140)} | {7: list(range(1, FAR_ENDS_A_PART + 6))}
    links = [Link(Relation.FOLLOW, fan, node, at(0) + fan) for node, its in fans.items() for fan in its]
    for start in range(0, len(links), 2_000):
        run(store.commit(links[start : start + 2_000]))

    async def parts():
        return [part async for part in store.far_ends(Side.FOLLOWERS, list(fans))]

    found = {node: [] for node in fans}
    for node, ends in run(parts()):
        assert len(ends) <= FAR_ENDS_A_PART
        found[node] = sorted(found[node] + ends)
    assert found == fans


def test_edges_page_by_time_from_both_ends(store):
    run(
        store.commit(
            [Link(Relation.FOLLOW, n, 100, at(n)) for n in (3, 1, 5, 2, 4)] + [Link(Relation.BLOCK, 9, 100, at(9))]
        )
    )
    assert run(store.edges(Side.FOLLOWERS, [100], 2)) == [(at(5), 5), (at(4), 4)]
    assert run(store.edges(Side.FOLLOWERS, [100], 9, before=at(4), after=at(1))) == [(at(3), 3), (at(2), 2)]
    assert run(store.edges(Side.FOLLOWERS, [100], 2, after=at(1), rising=True)) == [(at(2), 2), (at(3), 3)]
    assert run(store.edges(Side.FOLLOWING, [3], 9)) == [(at(3), 100)]
    assert run(store.linked(Relation.FOLLOW, 3, [100, 101])) == {100}
    assert run(store.linked(Relation.FOLLOW, 100, [3])) == set()


def test_the_edges_of_several_nodes_are_merged(store):
    run(store.commit([Link(Relation.AUTHORED, n % 3 + 1, at(n), at(n)) for n in range(1, 31)]))
    theirs = [(at(n), at(n)) for n in range(1, 31) if n % 3 != 2]
    assert run(store.edges(Side.AUTHORED, [1, 2, 7], 5)) == theirs[::-1][:5]
    assert run(store.edges(Side.AUTHORED, [1, 2], 5, after=at(1), rising=True)) == theirs[1:6]
    assert run(store.edges(Side.AUTHORED, [], 5)) == []


def test_an_edge_keeps_its_time_until_it_is_made_anew(store):
    for n in (1, 2):
        run(store.commit([Link(Relation.LIKE, 1, 2, at(n))]))
    assert run(store.edges(Side.LIKERS, [2], 9)) == [(at(1), 1)]
    run(store.commit([Unlink(Relation.LIKE, 1, 2), Link(Relation.LIKE, 1, 2, at(3))]))
    assert (run(store.edges(Side.LIKERS, [2], 9)), run(store.edges(Side.LIKED, [1], 9))) == ([(at(3), 1)], [(at(3), 2)])
    run(store.commit([Link(Relation.LIKE, 1, 2, at(4)), Unlink(Relation.LIKE, 1, 2)]))
    assert run(store.edges(Side.LIKERS, [2], 9)) == run(store.edges(Side.LIKED, [1], 9)) == []


def test_counts_are_exact_under_repeats_from_several_processes(connect):
    stores = together(connect(), connect())
    reposts = [(store, user) for user in range(1, 21) for store in stores]
    together(*(store.commit([Link(Relation.REPOST, user, 99, at(n))]) for n, (store, user) in enumerate(reposts)))
    assert run(stores[0].counts([Side.REPOSTERS, Side.REPOSTED], [99, 1])) == [[20, 0], [0, 1]]
    assert len(run(stores[0].edges(Side.REPOSTERS, [99], 99))) == 20
    together(*(store.commit([Unlink(Relation.REPOST, user + 5, 99)]) for store, user in reposts))
    assert run(stores[1].counts([Side.REPOSTERS], [99])) == [[5]]
    run(stores[1].recount())
    assert run(stores[0].counts([Side.REPOSTERS, Side.REPOSTED], [99, 1, 6])) == [[5, 0, 0], [0, 1, 0]]


def test_scans_and_pages_give_everything_once(store):
    puts = [Put(Kind.POST, str(n), b"%d" % n) for n in range(1, 2_501)]
    links = [Link(Relation.FOLLOW, n, 9_999, at(n)) for n in range(1, 2_501)]
    run(store.commit([*puts, *links]))
    assert sorted(scanned(store.scan_records(Kind.POST)), key=lambda put: int(put.key)) == puts
    assert sorted(scanned(store.scan_edges(Relation.FOLLOW)), key=lambda link: link.at) == links
    assert run(store.edges(Side.FOLLOWERS, [9_999], 1_000, before=at(1_501))) == [
        (at(n), n) for n in range(1_500, 500, -1)
    ]
    assert run(store.counts([Side.FOLLOWERS], [9_999])) == [[2_500]]


def test_jobs_stay_in_the_backlog_until_they_are_finished(store):
    now = clock.now()
    jobs = [Job("one", now + n, b"%d" % n) for n in range(3)]
    run(store.commit([*jobs, Job("other", now - 5, b"x")]))
    claimed = eventually(lambda: run(store.claim("one", 2)))
    assert len(claimed) <= 2
    assert run(store.backlog(["one", "other"])).count == 4
    assert run(store.backlog(["one"])).oldest <= now
    done = []
    while len(done) < 3:
        run(store.finish(claimed))
        done += [each.job for each in claimed]
        claimed = run(store.claim("one", 2))
    assert sorted(done, key=lambda job: job.born) == jobs
    assert (run(store.backlog(["one"])).count, run(store.backlog(["one"])).oldest) == (0, None)
    assert run(store.backlog(["other"])).count == 1
