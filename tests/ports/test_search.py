"""The search port, on every engine."""

import random

import pytest

from feedloom.model.ids import id_at
from feedloom.model.search import Document, Match, Span, Term
from feedloom.rules.documents import matches, post_document
from feedloom.rules.query import parse_query, tiers
from tests.servers import on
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
