"""The home feed, above all where other feeds have gone wrong."""

import asyncio

import pytest

from feedloom.consumers import tidying
from feedloom.reads import paging, sources
from tests.servers import on
from tests.site import ids, run, together

CAP = 10


@pytest.fixture(params=on("embedded", "postgres+valkey"))
def site(request, make_site):
    return make_site(request.param, timeline_size=CAP, celebrity_threshold=3)


def active(site, handle, *follows):
    reader = site.user(handle)
    reader.follow(*follows)
    reader.get("feed")
    return reader


def crowd(site, author, count=4):
    fans = site.users(*(f"{author.handle}_fan{n}" for n in range(count)))
    for fan in fans:
        fan.follow(author)
    return fans


def status(site):
    return site.admin.get("admin/status")


def test_posts_are_pushed_to_active_followers_only(site):
    ann, idle = site.users("ann", "idle")
    idle.follow(ann)
    viv = active(site, "viv", ann)
    post = ann.post()
    site.settle()
    assert (status(site)["deliveries"], status(site)["rebuilds"]) == (1, 1)
    assert viv.feed() == [post]
    assert status(site)["rebuilds"] == 1
    assert idle.feed() == [post]


def test_authors_see_their_own_posts_before_any_consumer_runs(site):
    ann = active(site, "ann")
    post = ann.post()
    assert ann.feed() == [post]


def test_a_celebrity_is_pulled_and_not_pushed(site):
    star = site.user("star")
    crowd(site, star)
    viv = active(site, "viv", star)
    post = star.post()
    site.settle()
    assert viv.feed() == [post]
    assert status(site)["deliveries"] == 0


def test_posts_made_while_pulled_survive_a_demotion(site):
    star = site.user("star")
    viv = active(site, "viv", star)
    fans = crowd(site, star)
    pulled = star.post()
    site.settle()
    for fan in fans:
        fan.act("follow", star, undo=True)
    pushed = star.post()
    site.settle()
    assert status(site)["deliveries"] == 1
    assert viv.feed() == [pushed, pulled]


def test_a_saved_cursor_gives_the_same_page_after_the_timeline_has_turned_over(site):
    ann = site.user("ann")
    viv = active(site, "viv", ann)
    posts = [ann.post() for _ in range(CAP + 25)]
    site.settle()
    assert viv.feed(limit=7) == posts[::-1]
    cursor = viv.get("feed", limit=7)["nextCursor"]
    page = viv.get("feed", limit=7, cursor=cursor)["items"]
    for _ in range(CAP):
        ann.post()
    site.settle()
    assert viv.get("feed", limit=7, cursor=cursor)["items"] == page
    assert ids(viv.get("feed", limit=2, cursor=posts[5])["items"]) == [posts[4], posts[3]]


def test_pages_stay_full_across_a_run_of_deleted_posts(site):
    ann = site.user("ann")
    viv = active(site, "viv", ann)
    kept = [ann.post() for _ in range(5)]
    doomed = [ann.post() for _ in range(60)]
    site.settle()
    for post in doomed:
        ann.ok("DELETE", f"posts/{post}")
    assert ids(viv.get("feed", limit=1)["items"]) == kept[-1:]
    assert viv.feed(limit=1) == kept[::-1]
    page = viv.get("feed")
    assert (ids(page["items"]), page["nextCursor"]) == (kept[::-1], None)


def test_deleted_ids_are_cleared_from_timelines(site):
    ann = site.user("ann")
    viv = active(site, "viv", ann)
    kept, doomed = ann.post(), ann.post()
    site.settle()
    ann.ok("DELETE", f"posts/{doomed}")
    site.settle()
    assert list(run(site.ctx.cache.timeline(int(viv.id))).ids) == [int(kept)]


@pytest.mark.parametrize("swapped", [False, True])
def test_a_loud_source_does_not_crowd_out_a_quiet_one(site, swapped):
    ann, star = site.users("ann", "star")
    crowd(site, star)
    viv = active(site, "viv", ann, star)
    loud, quiet = (star, ann) if swapped else (ann, star)
    posts = [author.post() for _ in range(10) for author in (quiet, loud, loud, loud)]
    site.settle()
    assert viv.feed(limit=6) == posts[::-1]


def test_a_returning_reader_gets_a_full_first_page_with_the_consumers_stopped(site):
    ann, stranger, viv = site.users("ann", "stranger", "viv")
    viv.follow(ann)
    posts, elsewhere = [ann.post() for _ in range(10)], stranger.post()
    together(*(ann.send("POST", "posts", {"text": "no", "replyTo": elsewhere}) for _ in range(200)))
    assert ids(viv.get("feed")["items"]) == posts[::-1]


def test_a_reader_who_stays_away_gets_no_fan_out(make_site):
    site = make_site(inactive_days=1)
    ann = site.user("ann")
    viv = active(site, "viv", ann)
    site.wait(86_401)
    post = ann.post()
    site.settle()
    assert status(site)["deliveries"] == 0
    assert viv.feed() == [post]


def test_follows_take_effect_at_once(site):
    ann, viv = site.users("ann", "viv")
    for _ in range(3):
        ann.post()
    counts = []
    for undo in (False, True, False):
        viv.act("follow", ann, undo=undo)
        counts.append(len(viv.feed()))
    assert counts == [3, 0, 3]


def test_a_post_reposted_twice_is_shown_once_in_a_scroll(site):
    ann, bob, cat = site.users("ann", "bob", "cat")
    viv = active(site, "viv", ann, bob, cat)
    post = cat.post()
    ann.act("repost", post)
    together(*(cat.send("POST", "posts", {"text": "filler"}) for _ in range(100)))
    bob.act("repost", post)
    site.settle()
    (shown,) = [item for item in viv.walk() if item["postId"] == post]
    assert (shown["repostedBy"]["handle"], shown["author"]["handle"], shown["repostCount"]) == ("bob", "cat", 2)
    assert int(shown["repostId"]) > int(post)


def test_a_deleted_post_is_withdrawn_once_however_many_liked_it(site, monkeypatch):
    monkeypatch.setattr(tidying, "STEP", 1)
    ann, withdrawn = site.user("ann"), []
    post, fans = ann.post(), crowd(site, ann, 3)
    for fan in fans:
        fan.act("like", post)

    async def withdraw(deliveries):
        withdrawn.extend(deliveries)

    monkeypatch.setattr(site.ctx.cache, "withdraw", withdraw)
    site.settle()
    ann.ok("DELETE", f"posts/{post}")
    site.settle()
    assert (len(withdrawn), run(site.ctx.store.counts([tidying.Side.LIKERS], [int(post)]))) == (1, [[0]])


def test_polling_does_not_skip_a_post_that_is_delivered_late(site):
    ann, star = site.users("ann", "star")
    crowd(site, star)
    viv = active(site, "viv", ann, star)
    site.settle()
    since = viv.get("feed")["sinceCursor"]
    held_back, prompt = ann.post(), star.post()
    site.wait(60)
    first = viv.get("feed", since=since)
    assert ids(first["items"]) == [prompt]
    site.settle()
    second = viv.get("feed", since=first["sinceCursor"])
    assert ids(second["items"]) == [held_back]
    assert viv.get("feed", since=second["sinceCursor"])["items"] == []


@pytest.mark.parametrize("seconds", [0, 60])
def test_polling_pages_through_more_than_a_timeline_holds(site, seconds):
    ann = site.user("ann")
    viv = active(site, "viv", ann)
    since = viv.get("feed")["sinceCursor"]
    posts = [ann.post() for _ in range(3 * CAP)]
    site.settle()
    site.wait(seconds)
    assert viv.feed(since=since, limit=7) == posts
    polled = []
    while (page := viv.get("feed", since=since, limit=7))["items"]:
        polled, since = polled + ids(page["items"]), page["sinceCursor"]
    assert polled == posts


def test_polling_gets_through_a_burst_that_a_cursor_cannot_remember(site):
    ann = site.user("ann")
    since, polled = ann.get("feed")["sinceCursor"], []
    together(*(ann.send("POST", "posts", {"text": "x"}) for _ in range(120)))
    for _ in range(6):
        page = ann.get("feed", since=since)
        polled, since = polled + ids(page["items"]), page["sinceCursor"]
    assert polled == ann.feed(limit=100)[::-1]


def test_a_poll_does_not_bring_what_lay_below_the_first_page(site):
    ann = site.user("ann")
    for _ in range(5):
        ann.post()
    since, post = ann.get("feed", limit=2)["sinceCursor"], ann.post()
    assert ann.feed(since=since) == [post]


def test_concurrent_first_reads_share_one_rebuild(site):
    ann, viv = site.users("ann", "viv")
    viv.follow(ann)
    post = ann.post()
    viv.get("users/me")
    responses = together(*(viv.send("GET", "feed") for _ in range(10)))
    assert {tuple(ids(response.json()["items"])) for response in responses} == {(post,)}
    assert status(site)["rebuilds"] == 1


def test_a_post_delivered_during_a_rebuild_is_kept(site, monkeypatch):
    ann, viv = site.users("ann", "viv")
    viv.follow(ann)
    load, posts = sources.load_window, []

    async def load_then_be_overtaken(*arguments):
        window = await load(*arguments)
        await asyncio.to_thread(lambda: (posts.append(ann.post()), site.settle()))
        return window

    monkeypatch.setattr(sources, "load_window", load_then_be_overtaken)
    viv.get("feed")
    assert viv.feed() == posts
    assert len(posts) == 1


def test_past_the_bound_on_rebuilds_a_feed_is_partial_and_is_not_kept(site, monkeypatch):
    monkeypatch.setattr(site.ctx.rebuild_slots, "wait_seconds", 0.01)
    monkeypatch.setattr(sources, "FOLLOWS_IN_A_PARTIAL_FEED", 2)
    authors, viv = site.users("a", "b", "c", "d"), site.user("viv")
    viv.follow(*authors)
    posts = [author.post() for author in authors]
    together(*(site.ctx.rebuild_slots.acquire() for _ in range(site.ctx.rebuild_slots.at_once)))
    page = viv.get("feed")
    assert (page["partial"], len(page["items"])) == (True, 2)
    site.ctx.rebuild_slots.release()
    page = viv.get("feed")
    assert (ids(page["items"]), "partial" in page) == (posts[::-1], False)


def test_a_long_hidden_stretch_gives_a_short_page_with_a_cursor(site, monkeypatch):
    monkeypatch.setattr(paging, "MOST_SCANNED", 5)
    ann, bob = site.users("ann", "bob")
    viv = active(site, "viv", ann, bob)
    viv.act("mute", bob)
    post = ann.post()
    for _ in range(20):
        bob.post()
    site.settle()
    page = viv.get("feed", limit=2)
    assert page["items"] == []
    assert viv.feed(limit=2, cursor=page["nextCursor"]) == [post]


def test_the_tweet_style_routes_show_the_same_feed(site):
    ann = site.user("ann", name="Ann")
    first = ann.ok("POST", "/v1/tweets", {"content": "one"})
    second = ann.ok("POST", "/v1/tweets", {"content": "two", "reply_to": first["id"]})
    assert (first["author_id"], first["content"], first["media"]) == (ann.id, "one", [])
    page = ann.get("/v1/timeline/home", limit=1)
    assert ([tweet["id"] for tweet in page["tweets"]], page["has_more"]) == ([second["id"]], True)
    page = ann.get("/v1/timeline/home", cursor=page["next_cursor"])
    assert page["tweets"][0]["author"] == {"id": ann.id, "name": "Ann", "handle": "@ann"}
    assert page["tweets"][0]["metrics"] == {"likes": 0, "retweets": 0, "replies": 1}
    assert (page["next_cursor"], page["has_more"]) == (None, False)
    assert ann.request("POST", "/v1/tweets", {"content": " "}).json()["field"] == "content"
