"""The ranked feed."""

import asyncio

import pytest

from feedloom.model.errors import Unavailable
from feedloom.model.ranking import DEFAULT_WEIGHTS
from feedloom.reads import candidates, ranking
from tests.api.ranked import AMPLE, burst, circle, clustered_too, everywhere, status, top
from tests.processes import eventually
from tests.servers import on
from tests.site import Client, Site, ids, run, together
from tests.uploads import upload


@pytest.fixture
def site(request, make_site):
    return make_site(getattr(request, "param", "embedded"), rank_budget_ms=AMPLE)


def test_a_new_user_gets_an_empty_ranked_page(site):
    assert top(site.user("viv")) == {"items": [], "nextCursor": None, "ranked": True}


@clustered_too
@pytest.mark.parametrize("deed", ["like", "repost", "reply"])
def test_an_author_whom_the_reader_engages_with_comes_first(site, deed):
    viv, ann, bob = circle(site, "ann", "bob")
    earlier, _ = ann.post(), bob.post()
    site.wait(86_400)
    anns, bobs = ann.post(), bob.post()
    assert ids(top(viv)["items"])[:2] == [bobs, anns]
    viv.post(replyTo=earlier) if deed == "reply" else viv.act(deed, earlier)
    site.settle()
    site.wait(600)
    assert ids(top(viv)["items"])[0] == anns
    assert [post for post in viv.feed() if post in (anns, bobs)] == [bobs, anns]


def test_a_post_that_others_take_to_beats_a_newer_one_until_it_is_old(site):
    viv, ann, bob = circle(site, "ann", "bob")
    popular = ann.post()
    for fan in site.users("f1", "f2", "f3"):
        fan.act("like", popular)
    newer = bob.post()
    assert viv.feed(order="top") == [popular, newer]
    site.wait(86_400)
    newest = bob.post()
    site.settle()
    assert viv.feed(order="top")[0] == newest


def test_a_picture_counts_for_a_post(site):
    viv, ann, bob = circle(site, "ann", "bob")
    pictured, plain = ann.post(mediaIds=[upload(ann)["mediaId"]]), bob.post()
    assert viv.feed(order="top") == [pictured, plain]


def test_your_own_new_post_comes_first_for_a_while(site):
    viv, ann = circle(site, "ann")
    own, anns = viv.post(), ann.post()
    site.user("fan").act("like", anns)
    assert viv.feed(order="top") == [own, anns]
    site.wait(600)
    assert viv.feed(order="top") == [anns, own]


@pytest.mark.parametrize("through", ["posts", "reposts by one", "reposts of one"])
def test_no_account_floods_a_page(site, through):
    viv, loud, *others = circle(site, "loud", *"abcde")
    for other in others:
        burst(other, 4)
    site.wait(30 * 86_400)
    strangers = site.users(*(f"stranger{n}" for n in range(10)))
    for n in range(10):
        match through:
            case "posts":
                loud.post()
            case "reposts by one":
                loud.act("repost", strangers[n].post())
            case "reposts of one":
                viv.follow(strangers[n])
                strangers[n].act("repost", loud.post())
    page = top(viv)["items"]
    assert len(page) == 20
    assert sum(loud.id in (item["author"]["userId"], item.get("repostedBy", {}).get("userId")) for item in page) == 4


@everywhere
def test_a_quiet_friend_is_found_behind_more_posts_than_there_are_candidates(site, monkeypatch):
    monkeypatch.setattr(candidates, "NEWEST", 30)
    monkeypatch.setattr(candidates, "LOUD", 5)
    viv, loud, quiet = circle(site, "loud", "quiet")
    rare = quiet.post()
    site.wait(3_600)
    noise = burst(loud, 50)
    walk = viv.feed(order="top", limit=7)
    assert rare in walk[:2]
    assert sorted(walk) == [rare, *noise]
    assert walk[31:] == noise[:20][::-1]


@everywhere
def test_a_scroll_neither_repeats_nor_skips_while_others_like_and_post(site):
    viv, *authors = circle(site, "ann", "bob", "cat")
    posts = [post for author in authors for post in burst(author, 6)]
    page = top(viv, limit=5)
    before = viv.feed(order="top", limit=5, cursor=page["nextCursor"])
    for author in authors:
        author.act("like", *before[-4:])
        author.post()
    site.settle()
    assert viv.feed(order="top", limit=3, cursor=page["nextCursor"]) == before
    assert sorted(ids(page["items"]) + before) == sorted(posts)


@pytest.mark.parametrize("servers", on("postgres+valkey"))
def test_a_scroll_carries_on_at_another_server(make_site, cleanup, servers):
    site = make_site(servers, rank_budget_ms=AMPLE)
    other = Site(**{name: getattr(site.settings, name) for name in ("data_dir", "store_url", "cache_url")})
    cleanup.callback(other.stop)
    viv, ann = circle(site, "ann")
    posts = burst(ann, 9)
    page = top(viv, limit=4)
    rest = Client(other, viv.secret).feed(order="top", limit=2, cursor=page["nextCursor"])
    assert sorted(ids(page["items"]) + rest) == posts


@clustered_too
@pytest.mark.parametrize("change", ["delete", "block", "blocked", "mute", "unfollow", "suspend", "erase"])
def test_what_is_hidden_after_the_ranking_stays_out_of_the_scroll(site, change):
    viv, ann, bob = circle(site, "ann", "bob")
    anns, bobs = burst(ann, 4), burst(bob, 5)
    page = top(viv, limit=1)
    match change:
        case "delete":
            for post in anns:
                ann.ok("DELETE", f"posts/{post}")
        case "block" | "mute":
            viv.act(change, ann)
        case "blocked":
            ann.act("block", viv)
        case "unfollow":
            viv.act("follow", ann, undo=True)
        case "suspend":
            site.admin.act("suspension", ann)
        case "erase":
            ann.ok("DELETE", "users/me")
    assert len(top(viv, limit=4, cursor=page["nextCursor"])["items"]) == 4
    assert set(viv.feed(order="top", cursor=page["nextCursor"])) == set(bobs) - set(ids(page["items"]))
    assert sorted(viv.feed(order="top")) == bobs


@pytest.mark.parametrize("limit", [1, 10, 100])
def test_past_the_candidates_the_scroll_goes_on_without_repeats(site, monkeypatch, limit):
    """More posts are ranked as reposts than a cursor can remember."""
    monkeypatch.setattr(candidates, "NEWEST", 70)
    viv, ann, bob = circle(site, "ann", "bob")
    posts = burst(ann, 85)
    together(*(bob.send("POST", f"posts/{post}/repost") for post in posts[:75]))
    assert sorted(viv.feed(order="top", limit=limit)) == posts


def test_a_cursor_lasts_while_it_is_used_and_then_is_gone(site):
    viv, ann = circle(site, "ann")
    burst(ann, 3)
    cursor = top(viv, limit=1)["nextCursor"]
    for _ in range(3):
        site.wait(29 * 60)
        assert len(top(viv, cursor=cursor)["items"]) == 2
    assert ann.request("GET", "feed", order="top", cursor=cursor).status_code == 410
    site.wait(46 * 60)
    response = viv.request("GET", "feed", order="top", cursor=cursor)
    assert (response.status_code, response.json()["field"]) == (410, "cursor")
    assert "start again" in response.json()["detail"]


def test_a_query_at_fault_names_its_field(site):
    viv, ann = circle(site, "ann")
    burst(ann, 2)
    cursor = top(viv, limit=1)["nextCursor"]
    faults = [{"cursor": text} for text in ("t", "t1", "t1.-1", "tx.1", "?", f"{cursor}.x")]
    faults += [{"since": "1"}, {"explain": "maybe"}, {"order": "best"}, {"explain": True, "cursor": cursor}]
    for fault in [*faults, {"cursor": cursor, "order": "latest"}]:
        response = viv.request("GET", "feed", **{"order": "top"} | fault)
        assert (response.status_code, response.json()["field"]) == (422, next(iter(fault))), fault


def test_explain_gives_the_scores_that_made_the_order(site):
    viv, ann, bob = circle(site, "ann", "bob")
    first, link = ann.post(), bob.post("see https://example.com")
    reply = ann.post(replyTo=link)
    viv.act("like", first)
    items = viv.walk(order="top", explain=True, limit=2)
    assert ids(items) == viv.feed(order="top")
    scores = [item["explain"]["score"] for item in items]
    assert scores == sorted(scores, reverse=True)
    assert scores == [pytest.approx(sum(item["explain"]["features"].values())) for item in items]
    found = {item["postId"]: item["explain"]["features"] for item in items}
    assert list(found[first]) == list(DEFAULT_WEIGHTS)
    assert (found[first]["engaged"], found[reply]["reply"], found[link]["likedAuthor"]) == (-2, -0.4, 0)
    assert min(found[link]["replyVelocity"], found[first]["likeVelocity"], found[reply]["likedAuthor"]) > 0
    assert "explain" not in top(viv)["items"][0]


def test_past_the_budget_the_page_is_chronological(make_site):
    site = make_site(rank_budget_ms=0.001)
    viv, ann = circle(site, "ann")
    posts = burst(ann, 5)
    site.user("fan").act("like", posts[0])
    assert top(viv)["ranked"] is False
    assert viv.feed(order="top", limit=2, explain=True) == posts[::-1]
    assert (status(site)["rankFallbacks"], status(site)["rankedPages"]) == (2, 0)


def test_a_hanging_cache_holds_up_no_reader_and_piles_up_no_work(make_site, monkeypatch):
    site = make_site(rank_budget_ms=5)
    viv, ann = circle(site, "ann")
    post, released, get = ann.post(), asyncio.Event(), site.ctx.cache.get

    async def hang(keys):
        await released.wait()
        return await get(keys)

    async def release():
        released.set()

    monkeypatch.setattr(site.ctx.cache, "get", hang)
    eventually(lambda: top(viv) and len(site.ctx.ranker.overdue) == ranking.MOST_OVERDUE)
    for _ in range(3):
        assert viv.feed(order="top") == [post]
    assert len(site.ctx.ranker.overdue) == ranking.MOST_OVERDUE
    run(release())
    eventually(lambda: not site.ctx.ranker.overdue)


def test_without_its_features_the_page_is_chronological(site, monkeypatch):
    viv, ann = circle(site, "ann")
    posts = burst(ann, 3)

    async def fail(keys):
        raise Unavailable("the cache is down")

    with monkeypatch.context() as patch:
        patch.setattr(site.ctx.cache, "get", fail)
        assert viv.feed(order="top") == posts[::-1]
    assert top(viv)["ranked"] is True
    assert (status(site)["rankFallbacks"], status(site)["rankedPages"]) == (1, 1)
