import pytest

from feedloom.model.edges import Relation
from feedloom.model.records import Kind
from tests.servers import on
from tests.site import Client, scanned, together

PASSWORD = "correct horse"


def sign_in(site, handle, password=PASSWORD):
    return site.anonymous.request("POST", "sessions", {"handle": handle, "password": password})


def test_a_user_is_found_by_id_handle_or_me(site):
    ann = site.user("Ann", name="Ann A.", bio="Hi", location="brazil/recife", verified=True)
    found = [ann.get(f"users/{name}") for name in (ann.id, "@aNN", "me")]
    assert found[0] == found[1] == found[2]
    expected = {"handle": "Ann", "name": "Ann A.", "bio": "Hi", "verified": True, "private": False, "postCount": 0}
    assert found[0].items() >= expected.items()
    assert site.admin.request("GET", "users/me", headers={"Act-As": "@ann"}).json() == found[0]


@pytest.mark.parametrize("servers", on("embedded", "postgres", "cassandra"))
def test_a_handle_is_unique_whatever_its_case_and_under_a_race(make_site, servers):
    site = make_site(servers)
    responses = together(*(site.admin.send("POST", "users", {"handle": each}) for each in ("ann", "ANN", "Ann", "aNn")))
    assert sorted(response.status_code for response in responses) == [201, 409, 409, 409]


def test_renaming_frees_the_old_handle_and_shows_in_feeds(site):
    ann, _ = site.users("ann", "bob")
    ann.post()
    ann.get("feed")
    assert ann.request("PATCH", "users/me", {"handle": "BOB", "bio": "lost"}).status_code == 409
    assert ann.ok("PATCH", "users/me", {"handle": "anna", "name": "Anna"})["bio"] == ""
    assert ann.get("feed")["items"][0]["author"]["name"] == "Anna"
    assert site.user("ann").id != ann.get("users/@anna")["userId"]


def test_sign_up_is_closed_until_it_is_opened_and_never_verifies(make_site, tmp_path):
    assert make_site().anonymous.request("POST", "users", {"handle": "ann"}).status_code == 403
    site = make_site(sign_up="open", data_dir=tmp_path / "open")
    assert site.anonymous.request("POST", "users", {"handle": "ann", "verified": True}).json()["field"] == "verified"
    site.anonymous.ok("POST", "users", {"handle": "ann", "password": PASSWORD})
    ann = Client(site, sign_in(site, "ANN").json()["token"])
    assert ann.request("PATCH", "users/me", {"verified": True}).status_code == 403


def test_sessions_begin_with_the_password_and_end_one_at_a_time(site):
    ann = site.user("ann", password=PASSWORD)
    site.user("keyless")
    assert {sign_in(site, *wrong).status_code for wrong in [("ann", "wrong"), ("nobody",), ("keyless", "")]} == {401}
    session = Client(site, sign_in(site, "ann").json()["token"])
    session.ok("DELETE", "sessions")
    assert (session.request("GET", "feed").status_code, ann.request("GET", "feed").status_code) == (401, 200)


def test_a_new_password_takes_the_old_one_and_ends_other_sessions(site):
    ann = site.user("ann", password=PASSWORD)
    other = Client(site, sign_in(site, "ann").json()["token"])
    assert ann.request("PATCH", "users/me", {"password": "another one"}).json()["field"] == "currentPassword"
    ann.ok("PATCH", "users/me", {"password": "another one", "currentPassword": PASSWORD})
    assert (other.request("GET", "feed").status_code, ann.request("GET", "feed").status_code) == (401, 200)
    assert sign_in(site, "ann", "another one").status_code == 201


def test_tokens_are_stored_hashed_and_revoked_at_once(site):
    ann = site.user("ann", password=PASSWORD)
    ann.get("feed")
    stored = b"".join(put.value for put in scanned(site.ctx.store.scan_records(*Kind)))
    assert ann.secret.partition("_")[2].encode() not in stored
    assert PASSWORD.encode() not in stored
    assert Client(site, ann.secret[:-1] + "x").request("GET", "feed").status_code == 401
    site.admin.ok("DELETE", "users/@ann/tokens")
    assert ann.request("GET", "feed").status_code == 401


def test_a_retried_request_makes_one_user_and_one_token(site):
    def twice(path, body=None):
        return [site.admin.ok("POST", path, body, headers={"Idempotency-Key": path}) for _ in range(2)]

    users, tokens = twice("users", {"handle": "ann"}), twice("users/@ann/tokens")
    assert (users[0], tokens[0]) == (users[1], tokens[1])
    other = site.admin.request(
        "POST", "users", {"handle": "ann", "password": PASSWORD}, headers={"Idempotency-Key": "users"}
    )
    assert other.status_code == 422
    assert Client(site, tokens[1]["token"]).get("users/me")["userId"] == users[0]["userId"]


def test_a_suspended_account_is_hidden_and_locked_until_it_is_reinstated(site):
    ann, viv = site.users("ann", "viv")
    viv.follow(ann)
    post = ann.post()
    site.admin.ok("POST", "users/@ann/suspension")
    assert (viv.feed(), viv.walk("users/me/following")) == ([], [])
    assert (viv.request("GET", "users/@ann").status_code, ann.request("GET", "feed").status_code) == (404, 403)
    assert site.admin.get("users/@ann")["suspended"]
    site.admin.ok("DELETE", "users/@ann/suspension")
    assert viv.feed() == [post]


@pytest.mark.parametrize("servers", on("embedded", "postgres+valkey", "cassandra"))
def test_erasing_an_account_removes_what_it_wrote_and_corrects_counts(make_site, servers, monkeypatch):
    monkeypatch.setattr("feedloom.consumers.tidying.STEP", 2)
    site = make_site(servers)
    ann, viv, cat = site.user("ann", password=PASSWORD, bio="secret"), site.user("viv"), site.user("cat")
    ann.follow(viv)
    viv.follow(ann)
    ann.act("block", cat)
    theirs = viv.post()
    written = [ann.post("secret", replyTo=theirs) for _ in range(5)]
    for verb in ("like", "repost"):
        ann.act(verb, theirs)
        viv.act(verb, *written)
    ann.ok("DELETE", "users/me")
    assert viv.feed() == [theirs]
    site.settle()
    me, post = viv.get("users/me"), viv.get(f"posts/{theirs}")
    assert (me["followerCount"], me["followingCount"], me["postCount"]) == (0, 0, 1)
    assert (post["likeCount"], post["repostCount"], post["replyCount"]) == (0, 0, 0)
    gone = {int(ann.id), *map(int, written)}
    assert not [link for link in scanned(site.ctx.store.scan_edges(*Relation)) if gone & {link.source, link.target}]
    assert not [
        put for put in scanned(site.ctx.store.scan_records(*Kind)) if b"secret" in put.value or b"argon" in put.value
    ]
    assert site.user("ann").id != ann.id
