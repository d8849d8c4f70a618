import pytest

from feedloom.actions import graph
from feedloom.model import limits
from feedloom.model.views import Viewer
from tests.servers import on
from tests.site import ids, run, together


@pytest.mark.parametrize("servers", on("embedded", "postgres+valkey", "cassandra"))
def test_follower_counts_survive_repeated_and_concurrent_requests(make_site, servers):
    site = make_site(servers)
    ann, fans = site.user("ann"), site.users("a", "b", "c")
    counts = []
    for method, who in [("POST", fans * 2), ("DELETE", fans * 2), ("POST", fans[:1])]:
        responses = together(*(fan.send(method, "users/@ann/follow") for fan in who))
        assert {response.status_code for response in responses} == {204}
        counts.append(ann.get("users/me")["followerCount"])
    assert counts == [3, 0, 1]


def test_lists_put_the_newest_act_first(site):
    ann, others = site.user("ann"), site.users("a", "b", "c", "d", "e")
    newest_first = [other.id for other in others]
    for other in reversed(others):
        other.follow(ann)
        ann.follow(other)
    for path in ("users/@ann/followers", "users/me/following"):
        assert ids(ann.walk(path, limit=2)) == newest_first
    for verb in ("mute", "block"):
        ann.act(verb, *reversed(others))
        assert ids(ann.walk(f"users/me/{verb}s", limit=2)) == newest_first


def test_a_private_account_approves_refuses_and_removes_followers(site):
    ann, viv, bob = site.user("ann", private=True), site.user("viv"), site.user("bob")
    post = ann.post()
    assert [each.request("POST", "users/@ann/follow").status_code for each in (viv, bob)] == [202, 202]
    assert (viv.feed(), viv.get("users/@ann")["requestedByMe"]) == ([], True)
    assert ids(ann.walk("users/me/follow-requests")) == [bob.id, viv.id]
    ann.ok("DELETE", "users/me/follow-requests/@bob")
    assert ann.request("POST", "users/me/follow-requests/@bob").status_code == 404
    for _ in range(2):
        ann.ok("POST", "users/me/follow-requests/@viv")
    assert (viv.feed(), bob.feed(), ann.walk("users/me/follow-requests")) == ([post], [], [])
    assert viv.request("POST", "users/@ann/follow").status_code == 204
    assert viv.request("POST", f"posts/{post}/repost").status_code == 403
    ann.ok("DELETE", "users/me/followers/@viv")
    assert (viv.feed(), viv.request("GET", f"posts/{post}").status_code) == ([], 404)


def test_a_repeated_follow_does_not_undo_a_removal_by_a_private_account(site):
    ann, viv = site.user("ann", private=True), site.user("viv")
    viv.follow(ann)
    ann.ok("POST", "users/me/follow-requests/@viv")
    together(ann.send("DELETE", "users/me/followers/@viv"), viv.send("POST", "users/@ann/follow"))
    assert viv.request("GET", f"posts/{ann.post()}").status_code == 404


def test_a_block_ends_follows_both_ways_for_good(site):
    ann, bob = site.users("ann", "bob")
    ann.follow(bob)
    bob.follow(ann)
    ann.act("block", bob)
    assert bob.request("POST", "users/@ann/follow").status_code == 404
    assert ann.request("POST", "users/@bob/follow").status_code == 409
    assert ann.get("users/@bob")["blockedByMe"]
    ann.act("block", bob, undo=True)
    assert ann.walk("users/me/followers") == ann.walk("users/me/following") == []


def test_a_follow_that_slips_in_beside_a_block_is_undone(site):
    ann, bob = site.users("ann", "bob")
    profile = run(site.ctx.memo.profiles.one(int(ann.id)))
    ann.act("block", bob)
    run(graph.follow(site.ctx, Viewer(int(bob.id)), profile))
    site.settle()
    assert ann.get("users/me")["followerCount"] == 0


def test_a_mute_hides_posts_and_reposts_from_the_feed_only(site):
    ann, bob, viv = site.users("ann", "bob", "viv")
    viv.follow(ann, bob)
    post = ann.post()
    bob.act("repost", post)
    viv.act("mute", ann)
    assert (viv.feed(), ids(viv.walk("users/@ann/posts"))) == ([], [post])
    viv.act("mute", ann, undo=True)
    assert viv.feed() == [post]


@pytest.mark.parametrize("verb", ["follow", "block", "mute"])
def test_ties_have_a_limit_and_none_is_to_oneself(site, monkeypatch, verb):
    monkeypatch.setattr(limits, "TIES_PER_USER", 1)
    ann, bob, _ = site.users("ann", "bob", "cat")
    assert ann.request("POST", f"users/me/{verb}").status_code == 422
    ann.act(verb, bob, bob)
    assert "more than 1 " in ann.request("POST", f"users/@cat/{verb}").json()["detail"]
