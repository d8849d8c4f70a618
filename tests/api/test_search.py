import shutil
import socket
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from feedloom.actions.search import settle_index
from feedloom.consumers import FEED_GROUPS
from feedloom.consumers.fanout import FANOUT
from feedloom.model.ids import id_at
from feedloom.model.search import Document, Match, Span
from feedloom.reads import search
from feedloom.worker import work
from tests.processes import command, eventually
from tests.servers import URLS, fresh, on
from tests.site import Site, ids, run

on_both_engines = pytest.mark.parametrize("engine", on("embedded", "opensearch"))


def found(viewer, q, order="top", **params):
    return ids(viewer.walk("search/posts", q=q, order=order, **params))


def people(viewer, q, **params):
    return [user["handle"] for user in viewer.walk("search/users", q=q, **params)]


def indexed(site):
    return run(site.ctx.search.newest("posts", Match(), Span(), 100))


POSTS = [
    *["#Test", "#test", "a test", "vård", "värd", "vidéo", "video", "Straße", "İSTANBUL", "ILIK", "ilik", "ışık"],
    *["熱力学の本", "熱い学校で力を出す", "한글은 쉽다", "ผมชอบกินข้าวผัด", "ＦＵＬＬ ｶﾀｶﾅ", "مُحَمَّد", "#يوم_الجمعة"],
    *["black cats sleep", "a cat in black", "hi @Ada_L", "party 🎉", "see https://example.com/page", "#نرم\u200cافزار"],
]
FINDS = {
    "#TEST": ["#Test", "#test"],
    "test": ["#Test", "#test", "a test"],
    "vård": ["vård"],
    "vard": ["vård", "värd"],
    "video": ["vidéo", "video"],
    "vide\u0301o": ["vidéo"],
    "STRASSE": ["Straße"],
    "istanbul": ["İSTANBUL"],
    "ılık": ["ILIK"],
    "IŞIK": ["ışık"],
    "熱力学": ["熱力学の本"],
    "熱": ["熱力学の本", "熱い学校で力を出す"],
    "한글": ["한글은 쉽다"],
    "กินข้าว": ["ผมชอบกินข้าวผัด"],
    "full カタカナ": ["ＦＵＬＬ ｶﾀｶﾅ"],
    "محمد": ["مُحَمَّد"],
    "الجمعة": ["#يوم_الجمعة"],
    "#نرم\u200cافزار": ["#نرم\u200cافزار"],
    "#نرم": [],
    "cat": ["black cats sleep", "a cat in black"],
    '"black cats"': ["black cats sleep"],
    '"black cat"': [],
    "cat -sleeping": ["a cat in black"],
    'cat -"in black"': ["black cats sleep"],
    "@ada_l": ["hi @Ada_L"],
    "🎉": ["party 🎉"],
    "example.com/page": ["see https://example.com/page"],
    "party from:@WRITER": ["party 🎉"],
    "party from:nobody": [],
    "party -from:writer": [],
    **{syntax: [] for syntax in ["*", "te*", "stems:zzz", "/t.st/", "[x TO z]", '"', "\\", "-cat", " ", "\x00"]},
}


@on_both_engines
def test_what_a_query_finds(make_site, engine):
    site = make_site(engine)
    writer = site.user("writer")
    texts = {writer.post(text): text for text in POSTS}
    site.settle()
    for order in ("top", "latest"):
        results = {q: sorted(texts[post] for post in found(writer, q, order)) for q in FINDS}
        assert results == {q: sorted(expected) for q, expected in FINDS.items()}


def test_latest_needs_every_word_and_top_adds_partial_matches_after_the_full_ones(site):
    ada, *fans = site.users("ada", "f1", "f2", "f3")
    older, newer = ada.post("the red fox ran " + "far " * 30), ada.post("the fox is red")
    partial, _ = ada.post("fox fox"), ada.post("the end")
    for fan in fans:
        fan.act("like", partial)
    site.settle()
    assert found(ada, "the red fox", "latest") == [newer, older]
    assert found(ada, "the red fox", limit=1) == [newer, older, partial]


@pytest.mark.parametrize("reason", ["liked", "followed", "popular", "verified"])
def test_of_equal_matches_a_boost_puts_the_older_first(site, reason):
    viewer, other, fan = site.users("viewer", "other", "fan")
    author = site.user("author", verified=reason == "verified")
    older, newer = author.post("a kite"), other.post("a kite")
    if reason == "liked":
        fan.act("like", older)
    elif reason != "verified":
        (viewer if reason == "followed" else fan).follow(author)
    site.settle()
    assert found(viewer, "kite") == [older, newer]


def test_recency_counts_while_posts_are_new_and_relevance_once_they_are_old(site):
    ada = site.user("ada")
    apt = ada.post("kite kite")
    site.wait(3 * 86_400)
    passing = ada.post("a long day out by the sea with one kite and a dog")
    site.settle()
    assert found(ada, "kite") == [passing, apt]
    site.wait(365 * 86_400)
    assert found(ada, "kite") == [apt, passing]


def test_a_post_that_shares_the_subject_of_the_best_matches_rises(site):
    ada = site.user("ada")
    on_topic = ada.post("jaguar engine recall")
    for number in range(25):
        ada.post(f"jaguar speed engine recall {number}")
    off_topic = ada.post("jaguar jungle cub")
    site.settle()
    assert found(ada, "jaguar speed")[-2:] == [on_topic, off_topic]


def test_since_and_until(site):
    ada = site.user("ada")
    first = ada.post("kite")
    site.wait(4 * 86_400)
    second = ada.post("kite")
    site.settle()
    day = (datetime.now(UTC) + timedelta(days=2)).date()
    for order in ("top", "latest"):
        assert found(ada, f"kite since:{day}", order) == [second]
        assert found(ada, f"until:{day}T00:00:00+02:00 since:0001-01-01", order) == [first]
        assert found(ada, "kite since:9999-12-31 until:1990-01-01", order) == []


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"query": "kite"}, "q"),
        ({"q": "since:soon"}, "q"),
        ({"q": "a" * 501}, "q"),
        ({"q": "熱" * 201}, "q"),
        ({"q": "a", "cursor": "x"}, "cursor"),
    ],
)
def test_a_bad_search_names_its_cause(site, params, field):
    response = site.user("ada").request("GET", "search/posts", **params)
    assert (response.status_code, response.json()["field"]) == (422, field)


@on_both_engines
@pytest.mark.parametrize("order", ["top", "latest"])
def test_a_walk_gives_every_match_once_while_posts_and_likes_arrive(make_site, engine, order, monkeypatch):
    monkeypatch.setattr(search, "POOL_BEST", 5)
    monkeypatch.setattr(search, "POOL_NEWEST", 2)
    site = make_site(engine)
    ada, fan = site.users("ada", "fan")
    full = [ada.post(f"red fox {'x ' * (n % 4)}") for n in range(12)]
    partial = [ada.post("fox") for _ in range(9)]
    site.settle()
    seen, cursor = [], None
    for unseen in reversed(full + partial):
        page = ada.get("search/posts", q="red fox", order=order, limit=4, cursor=cursor)
        seen, cursor = seen + ids(page["items"]), page["nextCursor"]
        if cursor is None:
            break
        fan.act("like", unseen, full[len(seen) % 12])
        ada.post("red fox")
        site.settle()
    assert sorted(seen[:12]) == full
    assert sorted(seen[12:]) == (partial if order == "top" else [])


def test_a_walk_goes_on_after_the_cache_has_lost_its_ranking(site):
    ada = site.user("ada")
    posts = [ada.post("kite") for _ in range(5)]
    site.settle()
    first = ada.get("search/posts", q="kite", limit=2)
    site.restart()
    assert ids(first["items"]) + found(ada, "kite", cursor=first["nextCursor"]) == posts[::-1]


@on_both_engines
def test_edits_and_deletes_are_never_shown_stale_and_reach_the_index(make_site, engine):
    site = make_site(engine)
    ada, bo = site.users("ada", "bo")
    edited, deleted, _ = ada.post("old kite"), ada.post("old hat"), bo.post("old boot")
    bo.act("repost", edited)
    site.settle()
    assert len(found(ada, "old")) == 3
    ada.ok("PATCH", f"posts/{edited}", {"text": "new kite"})
    ada.ok("DELETE", f"posts/{deleted}")
    bo.ok("DELETE", "users/me")
    assert found(ada, "old") == found(ada, "old", "latest") == people(ada, "bo") == []
    site.settle()
    assert found(ada, "new") == [edited]
    assert indexed(site) == [int(edited)]


def test_search_shows_only_what_the_viewer_may_see(site):
    viewer, open_, muted, blocked, blocker, suspended = site.users("viewer", *(f"user{n}" for n in range(5)))
    private = site.user("user5", private=True)
    shown, *_, secret = [each.post("kite") for each in (open_, muted, blocked, blocker, suspended, private)]
    viewer.act("mute", muted)
    viewer.act("block", blocked)
    blocker.act("block", viewer)
    site.admin.act("suspension", suspended)
    site.settle()
    assert found(viewer, "kite", limit=1) == found(viewer, "kite", "latest", limit=1) == [shown]
    assert [tweet["id"] for tweet in viewer.get("/v1/search/tweets", q="kite")["tweets"]] == [shown]
    assert people(viewer, "user") == ["user0", "user1", "user5"]
    viewer.follow(private)
    private.ok("POST", f"users/me/follow-requests/{viewer.id}")
    assert found(viewer, "kite", "latest") == [secret, shown]


@on_both_engines
def test_users_are_found_by_prefix(make_site, engine, monkeypatch):
    site = make_site(engine)
    names = {"anna_b": "Anna Öberg", "annex": "山田太郎", "ann": "", "annika": "Işık", "joanna": "Jo", "viewer": ""}
    users = {handle: site.user(handle, name=name) for handle, name in names.items()}
    viewer = users["viewer"]
    viewer.follow(users["annika"])
    users["joanna"].follow(users["annex"])
    site.settle()
    assert people(viewer, "@Ann", limit=1) == ["ann", "annika", "annex", "anna_b"]
    assert [people(viewer, q) for q in ("ober an", "öb", "太郎", "ışı", "*")] == [["anna_b"]] * 2 + [
        ["annex"],
        ["annika"],
        [],
    ]
    monkeypatch.setattr(search, "POOL_BEST", 1)
    crowded = people(viewer, "ann", limit=1)
    assert (crowded[:2], sorted(crowded[2:])) == (["ann", "annika"], ["anna_b", "annex"])
    users["joanna"].ok("PATCH", "users/me", {"handle": "zoe", "name": "Zoe"})
    site.settle()
    assert (people(viewer, "jo"), people(viewer, "zo")) == ([], ["zoe"])


def test_a_search_engine_that_is_down_leaves_the_feed_alone(make_site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site = make_site(search_url=f"opensearch+http://user:secret@127.0.0.1:{closed.getsockname()[1]}")
        ada, bo = site.users("ada", "bo")
        bo.follow(ada)
        post = ada.post("kite")
        while run(site.ctx.log.backlog(FEED_GROUPS)).count:
            run(work(site.ctx, FANOUT))
        response = bo.request("GET", "search/posts", q="kite")
        assert (bo.feed(), response.status_code) == ([post], 503)
        assert "secret" not in response.text


@on_both_engines
def test_a_lost_index_fills_itself_again(make_site, engine):
    site = make_site(engine)
    ada = site.user("ada")
    post = ada.post("kite")
    site.settle()
    if engine == "embedded":
        shutil.rmtree(site.settings.data_dir / "search")
    else:
        opensearch("DELETE", f"feedloom-{site.ctx.installation}-history-1")
    run(settle_index(site.ctx))
    site.settle()
    assert (found(ada, "kite"), people(ada, "ad")) == ([post], ["ada"])


def opensearch(method, path):
    url = f"{URLS['opensearch'].removeprefix('opensearch+')}/{path}"
    return httpx.request(method, url, trust_env=False, timeout=60).raise_for_status().json()


@pytest.mark.parametrize("engine", on("opensearch"))
def test_the_recent_index_rolls_over_and_a_late_writer_undoes_nothing(make_site, engine):
    site = make_site(engine)
    ada = site.user("ada")
    old = ada.post("kite")
    site.settle()
    site.wait(8 * 86_400)
    new = ada.post("kite")
    site.settle()
    eventually(lambda: opensearch("GET", f"feedloom-{site.ctx.installation}-recent-1/_count")["count"] == 1)
    run(site.ctx.search.write("posts", [], [int(old), int(new)], read_at=1))
    assert found(ada, "kite", "latest") == [new, old]


@pytest.mark.parametrize("engine", on("embedded", "opensearch", "postgres+valkey+kafka"))
def test_rebuild_repairs_the_index_with_no_server_running(make_site, engine):
    site = make_site(engine)
    post = int(site.user("ada").post("kite"))
    site.settle()
    now = site.clock.now()
    run(site.ctx.search.write("posts", [Document(id_at(now - 9), ["ghost"], ["ghost"], [])], [post], now))
    site.stop()
    names = ("data_dir", "search_url", "store_url", "cache_url", "events_url")
    done = command("rebuild", "search", **{name: getattr(site.settings, name) for name in names})
    site.start()
    assert (done.returncode, indexed(site)) == (0, [post]), done.stderr


@pytest.mark.slow
def test_import_and_rebuild_work_beside_a_server(launch, tmp_path):
    server = launch("serve", "--port", 0)
    (file := tmp_path / "posts.csv").write_text("author,text,createdAt\nada,an old kite,2011-01-01\n")
    for arguments in (["import", "posts", file], ["rebuild"]):
        assert command(*arguments, data_dir=tmp_path / "data").returncode == 0
        server.settle()
        assert (len(found(server.admin, "kite")), people(server.admin, "ad")) == (1, ["ada"])


@pytest.mark.parametrize("servers", on("postgres+valkey"))
def test_an_embedded_index_in_a_cluster_answers_only_at_its_home(servers, tmp_path, cleanup):
    settings = cleanup.enter_context(fresh(servers))
    home, beside, away = [Site(data_dir=tmp_path / name, **settings) for name in ("a", "a", "b")]
    for site in (home, beside, away):
        cleanup.callback(site.stop)
    post = home.user("ada").post("kite")
    home.settle()
    assert (home.ctx.search.can_write(), beside.ctx.search.can_write()) == (True, False)
    assert found(beside.admin, "kite") == [post]
    refusal = away.admin.request("GET", "search/posts", q="kite")
    assert (refusal.status_code, "FEEDLOOM_SEARCH_URL" in refusal.text) == (503, True)
    home.stop()
    beside.stop()
    away.wait(1)
    run(settle_index(away.ctx))
    away.settle()
    assert found(away.admin, "kite") == [post]
