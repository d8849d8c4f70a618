import asyncio
import json
import random

import pytest

from feedloom.actions import posts
from feedloom.model.records import Post
from feedloom.runtime import loading
from tests.servers import on
from tests.site import ids, run, together


def test_a_post_comes_back_as_it_was_sent(site):
    ann = site.user("ann")
    text, data = '<b>"quotes"</b> \\ \x00 \u2028 👩‍👩‍👧', {"big": 2**63, "nested": [{"é": None}]}
    made = ann.ok("POST", "posts", {"text": text, "data": data, "location": "brazil"})
    assert (made["text"], made["data"], made["location"], made["author"]["handle"]) == (text, data, "brazil", "ann")
    assert made == ann.get(f"posts/{made['postId']}") == ann.get("feed")["items"][0]
    assert made["createdAt"].endswith("Z")


def test_ids_and_cursors_survive_a_parser_that_has_only_doubles(site):
    ann = site.user("ann")
    ann.act("repost", ann.post(replyTo=ann.post()))
    for path in ("feed", "users/me", "users/me/posts", "/v1/timeline/home"):
        text = ann.request("GET", path, limit=1).text
        assert json.loads(text, parse_int=float) == json.loads(text)


def test_a_post_may_come_in_pieces_with_or_without_a_length(site):
    ann, pieces = site.user("ann"), [b'{"te', b'xt": "h', b'i"}']

    async def body():
        for piece in pieces:
            yield piece

    for headers in ({}, {"Content-Length": str(len(b"".join(pieces)))}):
        assert ann.ok("POST", "posts", content=body(), headers=headers)["text"] == "hi"
    pieces.pop()
    assert ann.request("POST", "posts", content=body(), headers=headers).status_code == 400


def test_a_new_post_and_a_like_are_shown_without_being_loaded(site):
    ann, viv = site.users("ann", "viv")
    viv.follow(ann)
    post = ann.post()
    assert viv.get("feed")["items"][0]["likeCount"] == 0
    viv.act("like", post)
    (item,) = viv.get("feed")["items"]
    assert (item["likeCount"], item["likedByMe"]) == (1, True)
    assert (site.ctx.memo.cards.misses, site.ctx.memo.marks.misses) == (0, 1)


@pytest.mark.parametrize("recent_marks", [1, 500])
def test_cached_likes_stay_exact_through_repeats_and_races(site, monkeypatch, recent_marks):
    monkeypatch.setattr(loading, "RECENT_MARKS", recent_marks)
    users, rng = site.users("ann", "bob"), random.Random(1)
    paths = [f"posts/{users[0].post()}" for _ in range(3)]

    def shown():
        return [user.get(path) for user in users for path in paths]

    for _ in range(60):
        acts = [(rng.choice(users), rng.choice(["POST", "POST", "DELETE"]), rng.choice(paths)) for _ in range(3)]
        together(*(user.send(method, f"{path}/like") for user, method, path in rng.choices(acts, k=rng.randint(1, 3))))
        cached = shown()
        site.wipe_caches()
        assert cached == shown()


@pytest.mark.parametrize("data", [None, "too long to be kept with each repost " * 60])
def test_a_cached_repost_follows_its_post_and_both_people(site, data):
    ann, bob, viv = site.users("ann", "bob", "viv")
    viv.follow(bob)
    post = ann.post(data=data)
    bob.act("repost", post)
    site.settle()

    def shown():
        first, again = (viv.get("feed")["items"] for _ in range(2))
        assert first == again
        return first[0] if first else None

    assert shown()["text"] == "hello"
    ann.ok("PATCH", f"posts/{post}", {"text": "edited"})
    assert shown()["text"] == "edited"
    viv.act("like", post)
    assert (shown()["likeCount"], shown()["likedByMe"], bob.get("feed")["items"][0]["likedByMe"]) == (1, True, False)
    for user, role in (ann, "author"), (bob, "repostedBy"):
        user.ok("PATCH", "users/me", {"name": "Renamed"})
        assert shown()[role]["name"] == "Renamed"
        for hidden in (True, False):
            viv.act("mute", user, undo=not hidden)
            assert (shown() is None) == hidden
        for hidden in (True, False):
            site.admin.ok("POST" if hidden else "DELETE", f"users/{user.id}/suspension")
            assert (shown() is None) == hidden
    for hidden in (True, False):
        ann.ok("PATCH", "users/me", {"private": hidden})
        assert (shown() is None) == hidden
    ann.ok("DELETE", f"posts/{post}")
    assert shown() is None


def test_length_is_counted_as_a_person_would(make_site):
    ann = make_site(max_post_length=25).user("ann")
    ann.post("👩‍👩‍👧" * 25)
    ann.post("a https://example.org/" + "long" * 20)
    assert "26 characters" in ann.request("POST", "posts", {"text": "é" * 26}).json()["detail"]


@pytest.mark.parametrize("servers", on("embedded", "postgres+valkey", "cassandra"))
def test_one_idempotency_key_makes_one_post(make_site, servers):
    site = make_site(servers)
    ann, bob = site.users("ann", "bob")

    def send(who, text):
        return who.send("POST", "posts", {"text": text}, headers={"Idempotency-Key": "k"})

    responses = together(*(send(ann, "once") for _ in range(10)))
    assert {(response.status_code, response.text) for response in responses} == {(201, responses[0].text)}
    (post,) = ann.feed()
    assert run(send(ann, "other")).json()["field"] == "Idempotency-Key"
    assert run(send(bob, "once")).json()["postId"] != post
    ann.ok("DELETE", f"posts/{post}")
    assert (run(send(ann, "once")).text, ann.feed()) == (responses[0].text, [])
    site.wait(24 * 3_600 + 1)
    assert run(send(ann, "other")).status_code == 201


def test_an_edit_keeps_id_and_place(site):
    ann = site.user("ann")
    first, second = ann.post("one", data=[1]), ann.post("two")
    ann.get("feed")
    assert "editedAt" not in ann.ok("PATCH", f"posts/{first}", {"text": "one"})
    edited = ann.ok("PATCH", f"posts/{first}", {"text": "uno"})
    assert (edited["text"], edited["data"], "editedAt" in edited) == ("uno", [1], True)
    assert (ann.feed(), ann.get("feed")["items"][1]) == ([second, first], edited)


def test_an_edit_racing_a_delete_does_not_bring_the_post_back(site):
    ann = site.user("ann")
    for _ in range(5):
        path = f"posts/{ann.post()}"
        together(ann.send("DELETE", path), ann.send("PATCH", path, {"text": "back"}))
        assert ann.request("GET", path).status_code == 404


def test_a_deleted_post_is_nowhere_and_deleting_can_be_repeated(site):
    ann, viv = site.users("ann", "viv")
    viv.follow(ann)
    since, post = viv.get("feed")["sinceCursor"], ann.post()
    viv.act("like", post)
    viv.act("repost", post)
    site.settle()
    assert viv.feed() == [post]
    assert viv.request("DELETE", f"posts/{post}").status_code == 403
    assert [ann.request("DELETE", f"posts/{post}").status_code for _ in range(2)] == [204, 204]
    assert {viv.request(method, f"posts/{post}").status_code for method in ("GET", "DELETE")} == {404}
    assert viv.feed() == viv.feed(since=since) == viv.walk("users/me/likes") == viv.walk("users/me/posts") == []


def test_a_slow_reader_does_not_put_back_a_post_that_was_just_deleted(site, monkeypatch):
    ann = site.user("ann")
    post, counts = ann.post(), site.ctx.store.counts

    async def overtaken(*arguments):
        monkeypatch.undo()
        await posts.remove_post(site.ctx, int(post))
        return await counts(*arguments)

    site.wipe_caches()
    monkeypatch.setattr(site.ctx.store, "counts", overtaken)
    assert [ann.request("GET", f"posts/{post}").status_code for _ in range(2)] == [200, 404]


def test_a_reader_who_hangs_up_does_not_fail_those_who_share_the_load(site, monkeypatch):
    post, cards, counts = int(site.user("ann").post("x")), site.ctx.memo.cards, site.ctx.store.counts

    async def slow(*arguments):
        await asyncio.sleep(0.01)
        return await counts(*arguments)

    async def share():
        first, second = [asyncio.create_task(cards.one(post)) for _ in range(2)]
        await asyncio.sleep(0)
        first.cancel()
        return await second

    site.wipe_caches()
    monkeypatch.setattr(site.ctx.store, "counts", slow)
    assert run(share()).text == "x"


def test_a_repost_that_slips_in_beside_a_delete_is_undone(site):
    ann, viv = site.users("ann", "viv")
    post = int(ann.post())
    ann.ok("DELETE", f"posts/{post}")
    site.settle()
    late = Post(site.ctx.node.next_id(), int(viv.id), repost_of=post)
    run(site.ctx.commit(posts.insertion(late), posts.PostPublished(late.author, late.id, repost_of=post)))
    site.settle()
    assert run(site.ctx.memo.cards.one(late.id)) is None


def test_a_conversation_reads_in_order_and_steps_over_gaps(site):
    ann, bob, viv = site.users("ann", "bob", "viv")
    chain = [ann.post()]
    for author in (bob, ann, ann, ann, ann):
        chain.append(author.post(replyTo=chain[-1]))
    sibling = ann.post(replyTo=chain[0])
    assert ids(viv.walk(f"posts/{chain[0]}/replies", limit=1)) == [chain[1], sibling]
    assert ids(viv.walk(f"posts/{chain[5]}/ancestors")) == chain[:5]
    ann.ok("DELETE", f"posts/{chain[2]}")
    viv.act("block", bob)
    assert ids(viv.walk(f"posts/{chain[5]}/ancestors", limit=2)) == [chain[3], chain[4], chain[0]]
    assert ids(viv.walk(f"posts/{chain[0]}/replies")) == [sibling]


def test_replies_reach_a_feed_only_within_the_viewers_circle(site):
    ann, bob, stranger, viv = site.users("ann", "bob", "stranger", "viv")
    viv.follow(ann, bob)
    roots = [who.post() for who in (stranger, viv, ann, bob)]
    replies = [ann.post(replyTo=root) for root in roots]
    own = viv.post(replyTo=roots[0])
    assert viv.feed() == [*roots[1:], *replies[1:], own][::-1]


@pytest.mark.parametrize("verb", ["like", "repost"])
def test_likes_and_reposts_count_once_per_user(site, verb):
    ann, fans = site.user("ann"), site.users("a", "b", "c")
    post, mine = ann.post(), {"like": "likedByMe", "repost": "repostedByMe"}[verb]
    together(*(fan.send("POST", f"posts/{post}/{verb}") for fan in fans * 3))
    fans[0].act(verb, post, post, undo=True)
    seen = [fan.get(f"posts/{post}") for fan in fans]
    assert [(each[f"{verb}Count"], each[mine]) for each in seen] == [(2, False), (2, True), (2, True)]
    assert fans[1].get("users/me")["postCount"] == 0


def test_likes_older_than_the_cached_ones_still_show(site, monkeypatch):
    monkeypatch.setattr(loading, "RECENT_MARKS", 2)
    ann = site.user("ann")
    for n in range(8):
        if (post := ann.post()) and n % 2:
            ann.act("like", post)
    site.wipe_caches()
    assert [item["likedByMe"] for item in ann.walk()] == [True, False] * 4
    assert ids(ann.walk("users/me/likes", limit=3)) == ann.feed()[::2]


def test_feeds_are_right_when_the_caches_are_far_too_small(make_site):
    site = make_site(memory_mb=1)
    ann = site.user("ann")
    together(*(ann.send("POST", "posts", {"text": "x", "data": "y" * 4_000}) for _ in range(60)))
    assert len(ann.feed(limit=50)) == len(ann.feed(limit=50)) == 60
    assert site.admin.get("admin/status")["caches"]["cards"]["misses"] > 60
