"""What is particular to the store on SQLite."""

import pytest

from feedloom.backends.sqlite import open_sqlite
from feedloom.model.changes import Put
from feedloom.model.edges import Relation, Side
from feedloom.model.errors import Unavailable
from feedloom.model.records import Kind
from tests.site import MovableClock, run, scanned, together


@pytest.fixture
def store(tmp_path):
    opened = open_sqlite(tmp_path / "feedloom.db", MovableClock().now, cache_bytes=1 << 20)
    yield run(opened.__aenter__())
    run(opened.__aexit__(None, None, None))


def test_a_damaged_file_is_an_outage(store, tmp_path):
    run(store.commit([Put(Kind.POST, n, b"x" * 1_000) for n in range(20_000)]))  # enough for a checkpoint
    with (tmp_path / "feedloom.db").open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"\xff" * (8 << 20))
    with pytest.raises(Unavailable, match="malformed"):
        run(store.records(Kind.POST, range(20_000)))


def test_a_read_does_not_see_a_transaction_that_is_under_way(store):
    async def read_in_between():
        async with store._database.transaction() as transaction:
            await transaction.fetch("INSERT INTO records VALUES ($1, '1', $2, 0)", int(Kind.POST), b"x")
            return await store.records(Kind.POST, [1])

    assert run(read_in_between()) == [None]
    assert run(store.records(Kind.POST, [1])) == [b"x"]


def test_a_read_is_not_compiled_anew_at_each_run(store):
    """SQLite asks the authorizer whenever it compiles a statement, which costs several times a look-up."""

    def read(n):
        together(
            store.records(Kind.POST, [n]),
            store.edges(Side.FOLLOWERS, [n], n),
            store.edges(Side.AUTHORED, [n, 9], n),
            store.linked(Relation.LIKE, n, [n]),
            store.counts([Side.LIKERS], [n]),
            store.claim("queue", n),
        )
        scanned(store.far_ends(Side.FOLLOWERS, [n]))

    asked = []
    store._database._writer.connection.set_authorizer(lambda *about: asked.append(about) or 0)
    read(1)
    read(2)  # newer versions compile some twice
    assert asked
    asked.clear()
    read(3)
    assert not asked


def test_filling_leaves_the_indexes_as_the_migrations_made_them(store):
    async def indexes():
        return sorted(await store._database.fetch("SELECT sql FROM sqlite_schema WHERE type = 'index' AND sql > ''"))

    async def fill():
        async with store.filling():
            return await indexes()

    before = run(indexes())
    assert run(fill()) != before == run(indexes())
