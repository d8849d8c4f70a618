"""The search port, on every engine."""

import random
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
import pytest

from feedloom.app import open_search
from feedloom.model.errors import Refused
from feedloom.model.ids import id_at
from feedloom.model.search import Document, Match, Span, Term
from feedloom.rules.documents import matches, post_document
from feedloom.rules.query import parse_query, tiers
from feedloom.runtime.clock import Clock
from feedloom.settings import Settings
from tests.servers import fresh, on
from tests.site import run

DAY = 86_400_000
WORDS = [
    *[
        "cat",
        "cats",
        "dog",
        "the",
        "of",
        "vård",
        "värd",
        "vard",
        "ILIK",
        "ılık",
        "Straße",
        "a_b",
        "AND",
        "*",
        "\\",
        "(",
    ],
    *["熱力学", "力", "学校", "한글은", "กินข้าว", "#Tag", "#tág", "@ada", "🎉"],
]
ALL = Match()


@pytest.fixture(params=on("embedded", "opensearch"))
def site(request, make_site):
    return make_site(request.param)


def document(key, *stems):
    return Document(key, list(stems), list(stems), [])


def write(site, documents=(), removed=(), read_at=None, collection="posts"):
    run(site.ctx.search.write(collection, documents, removed, read_at or site.clock.now()))


def newest(site, match=ALL, span=None, limit=1000, collection="posts"):
    return run(site.ctx.search.newest(collection, match, span or Span(), limit))


def having(stem):
    return Match(every=(Term("stems", (stem,)),))


def test_an_engine_matches_what_the_rules_say(site):
    rng, now = random.Random(1), site.clock.now()
    ids = sorted((id_at(now - rng.randrange(14 * DAY)) for _ in range(300)), reverse=True)
    documents = [post_document(key, rng.randrange(1, 4), " ".join(rng.choices(WORDS, k=8))) for key in ids]
    write(site, documents)
    hits = 0
    for _ in range(60):
        forms = ["{}", "{}", "-{}", '"{} {}"', "from:ada", "-from:ada"]
        query = " ".join(rng.choice(forms).format(*rng.choices(WORDS, k=2)) for _ in range(rng.randint(1, 3)))
        span = rng.choice([Span(), Span(ids[250], ids[20])])
        for match in tiers(parse_query(query), {"ada": 1}):
            expected = [each.id for each in documents if matches(match, each) and span.start <= each.id < span.end]
            assert newest(site, match, span) == expected, query
            assert newest(site, match, span, limit=7) == expected[:7], query
            assert sorted(run(site.ctx.search.best("posts", match, span, 1000)), reverse=True) == expected, query
            hits += bool(expected)
    assert hits > 30


def test_best_prefers_rare_words_and_frequencies_count_them(site):
    write(site, [document(1, "rare"), *(document(key, "common") for key in range(2, 9))])
    either = Match(some=(having("rare"), having("common")))
    assert run(site.ctx.search.best("posts", either, Span(), 1)) == [1]
    assert run(site.ctx.search.frequencies("posts", ["rare", "common", "none"])) == (8, [1, 7, 0])


def test_documents_are_replaced_removed_and_swept_whatever_their_age(site):
    now = site.clock.now()
    new, old = id_at(now), id_at(now - 30 * DAY)
    write(site, [document(key, "one") for key in (new, new - 1, new - 2, old, old - 1, old - 2)], read_at=now)
    write(site, [document(5, "one")], collection="users")
    write(site, [document(new, "two"), document(old, "two")], [new - 1, old - 1, 99], read_at=now + 1)
    assert (newest(site, having("one")), newest(site, having("two"))) == ([new - 2, old - 2], [new, old])
    run(site.ctx.search.sweep("posts", now + 1))
    site.restart()
    assert (newest(site), newest(site, collection="users")) == ([new, old], [5])


def test_a_post_stays_findable_as_it_ages(site):
    first = id_at(site.clock.now())
    write(site, [document(first, "one")])
    site.wait(8 * 86_400)
    write(site, [document(second := id_at(site.clock.now()), "one")])
    assert newest(site) == [second, first]
    write(site, removed=[first])
    assert newest(site) == [second]


@pytest.fixture(params=on("opensearch"))
def engine_url(request, cleanup):
    return cleanup.enter_context(fresh(request.param))["search_url"]


@pytest.fixture
def connect(cleanup):
    def open_one(url):
        index = open_search(Settings(search_url=url), Clock(), uuid4().hex[:8])
        cleanup.callback(lambda: run(index.close()))
        run(index.identity())
        return index

    return open_one


def test_opensearch_takes_a_write_that_is_too_large_for_one_request(connect, engine_url):
    index, words = connect(engine_url), ["w" * 64] * 850  # 110 MB in all, and the server's default limit is 100
    run(index.write("users", [document(key, *words) for key in range(1_000)], [], 1))
    assert run(index.frequencies("users", words[:1])) == (1_000, [1_000])


def test_opensearch_works_beside_another_template_for_its_prefix(connect, engine_url):
    prefix, address = uuid4().hex, engine_url.removeprefix("opensearch+")
    template = {"index_patterns": [f"{prefix}-*"]}
    httpx.put(f"{address}/_index_template/{prefix}", json=template, trust_env=False, timeout=30).raise_for_status()
    assert run(connect(f"{engine_url}/{prefix}").newest("posts", ALL, Span(), 1)) == []


def test_opensearch_takes_a_password_beyond_latin_1(connect, engine_url):
    index = connect(f"opensearch+http://me:%E2%82%AC@{urlsplit(engine_url).netloc}")
    assert index._client.transport.get_connection().headers["authorization"] == "Basic bWU64oKs"


@pytest.mark.parametrize(
    ("rest", "cause"),
    [(":port", "port"), (":1?shards=0", "shards"), (":1?ca=missing.pem", "ca file"), (":1/A", "prefix")],
)
def test_a_faulty_opensearch_url_is_refused_at_the_start(rest, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        open_search(Settings(search_url=f"opensearch+https://me:hush@127.0.0.1{rest}"), Clock(), "one")
    assert "hush" not in str(refusal.value)
