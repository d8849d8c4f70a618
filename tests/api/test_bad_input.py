"""Bad input gets a problem that names field and cause, and changes nothing."""

import json

import pytest

from feedloom.model import limits
from feedloom.model.records import TRANSIENT_KINDS, Kind
from feedloom.settings import Settings
from tests.site import Site, scanned


def nested(depth):
    return b'{"text": "x", "data": ' + b"[" * depth + b"]" * depth + b"}"


CASES = [
    ("POST posts", {}, 422, "text", "empty"),
    ("POST sessions", {"handle": "ann"}, 422, "password", "missing"),
    ("POST posts", {"text": 5}, 422, "text", "str"),
    ("POST posts", {"text": " \n"}, 422, "text", "empty"),
    ("POST posts", {"text": "x" * 281}, 422, "text", "280"),
    ("POST posts", {"text": "x" + "\u0301" * 9_000}, 422, "text", "limit"),
    ("POST posts", {"text": "x", "txet": 1}, 422, "txet", "unknown"),
    ("POST posts", {"text": "x", "replyTo": "1"}, 404, "replyTo", "no such post"),
    ("POST posts", {"text": "x", "replyTo": "9" * 30}, 422, "replyTo", "postId"),
    ("POST posts", {"text": "x", "data": "y" * 5_000}, 422, "data", "4096"),
    ("POST posts", [], 422, "body", "object"),
    ("POST posts", b"", 422, "body", "JSON object"),
    ("POST posts", b"{", 400, "body", "truncated"),
    ("POST posts", b'{"text": "\xff"}', 400, "body", "UTF-8"),
    ("POST posts", b'{"text": "\\ud800"}', 400, "body", ""),
    ("POST posts", nested(40), 422, "data", "deep"),
    ("POST posts", nested(20_000), 422, "body", "deep"),
    ("POST posts", b" " * 70_000, 413, "body", "65,536"),
    ("PATCH users/me", {"handle": "no spaces"}, 422, "handle", "A-Z"),
    ("PATCH users/me", {"handle": "ann\n"}, 422, "handle", "A-Z"),
    ("PATCH users/me", {"bio": "x" * 501, "name": "lost"}, 422, "bio", "500"),
    ("PATCH users/me", {"password": "short"}, 422, "password", "8"),
    ("PATCH users/me", {"private": "perhaps"}, 422, "private", "bool"),
    ("GET feed?limit=0", None, 422, "limit", "1"),
    ("GET feed?limit=101", None, 422, "limit", "100"),
    ("GET feed?limit=many", None, 422, "limit", "int"),
    ("GET feed?order=random", None, 422, "order", "random"),
    ("GET feed?cursor=12.é", None, 422, "cursor", "not a cursor"),
    ("GET feed?cursor=-1", None, 422, "cursor", "not a cursor"),
    ("GET feed?since=" + "9" * 19, None, 422, "since", "not a cursor"),
    ("GET feed?cursor=" + "1" * 9_000, None, 422, "query", "limit"),
    ("GET users/me/posts?cursor=x", None, 422, "cursor", "not a cursor"),
    ("GET users/@nobody", None, 404, "user", "no such user"),
    ("GET users/@%00", None, 404, "user", "no such user"),
    ("GET posts/١٢٣", None, 404, "postId", "no such post"),
    ("GET nowhere", None, 404, None, "Not Found"),
    ("PUT feed", None, 405, None, "Not Allowed"),
]


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    site = Site(data_dir=tmp_path_factory.mktemp("data"))
    yield site.user("ann")
    site.stop()


@pytest.mark.parametrize(("line", "body", "status", "field", "cause"), CASES, ids=lambda value: str(value)[:24])
def test_bad_input_is_named_and_changes_nothing(ann, line, body, status, field, cause):
    def stored():
        return scanned(ann.site.ctx.store.scan_records(*set(Kind) - TRANSIENT_KINDS))

    before = stored()
    response = ann.request(*line.split(), content=body if isinstance(body, bytes | None) else json.dumps(body))
    problem = response.json()
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, problem["status"], problem.get("field")) == (status, status, field)
    assert cause in problem["detail"]
    assert stored() == before


def test_the_admin_key_must_say_for_whom_it_acts(ann):
    admin = ann.site.admin
    assert admin.request("GET", "feed").json()["field"] == "Act-As"
    assert admin.request("GET", "feed", headers={"Act-As": "@nobody"}).json()["field"] == "Act-As"
    assert ann.request("GET", "feed", headers={"Act-As": "@ann"}).status_code == 403


def statuses(who, count, *arguments, **more):
    """Starts on a new minute of the site's clock, since that is what limits count in."""
    who.site.wait(60 - who.site.clock.now() / 1000 % 60 + 0.01)
    return [who.request(*arguments, **more).status_code for _ in range(count)]


def test_users_are_rate_limited_and_the_admin_key_is_not(make_site, monkeypatch):
    monkeypatch.setattr(limits, "WRITES_PER_MINUTE", 2)
    monkeypatch.setattr(limits, "READS_PER_MINUTE", 3)
    site = make_site(rate_limits="on")
    ann, bob = site.users("ann", "bob")
    assert statuses(ann, 4, "GET", "feed") == [200, 200, 200, 429]
    assert statuses(ann, 3, "POST", "posts", {"text": "x"}) == [201, 201, 429]
    assert 0 < int(ann.request("POST", "posts", {"text": "x"}).headers["retry-after"]) <= 60
    assert (len(ann.feed()), bool(bob.post())) == (2, True)
    assert statuses(site.admin, 4, "GET", "feed", headers={"Act-As": "@ann"}) == [200] * 4


@pytest.mark.parametrize(("proxies", "from_elsewhere"), [("", 429), ("127.0.0.0/8", 422)])
def test_sign_ins_are_limited_by_address_and_only_a_trusted_proxy_can_name_one(
    make_site, monkeypatch, proxies, from_elsewhere
):
    monkeypatch.setattr(limits, "SIGN_INS_PER_MINUTE", 1)
    trusted = Settings.from_environment({"FEEDLOOM_TRUSTED_PROXIES": proxies}).trusted_proxies
    anyone = make_site(rate_limits="on", trusted_proxies=trusted).anonymous
    assert statuses(anyone, 2, "POST", "sessions", {}, headers={"X-Forwarded-For": "192.0.2.1"}) == [422, 429]
    forged, honest = ({"X-Forwarded-For": each} for each in ("192.0.2.9, 192.0.2.1", "192.0.2.2"))
    assert anyone.request("POST", "sessions", {}, headers=forged).status_code == 429
    assert anyone.request("POST", "sessions", {}, headers=honest).status_code == from_elsewhere


def test_spare_slashes_in_a_path_change_nothing(make_site, monkeypatch):
    monkeypatch.setattr(limits, "SIGN_INS_PER_MINUTE", 0)
    site = make_site(rate_limits="on")
    ann, doubled = site.user("ann"), "http://feedloom.test//api/v1/feed"
    assert [each.request("GET", doubled).status_code for each in (ann, site.anonymous)] == [200, 401]
    assert ann.request("POST", "sessions/", {}).status_code == 429


def test_only_named_origins_may_call_from_a_browser(make_site):
    site = make_site(cors_origins=("https://app.example",))
    ours, theirs = {"Origin": "https://app.example"}, {"Origin": "https://evil.example"}
    preflight = site.anonymous.request("OPTIONS", "feed", headers=ours)
    assert (preflight.status_code, "Authorization" in preflight.headers["access-control-allow-headers"]) == (204, True)
    ann = site.user("ann")
    assert ann.request("GET", "feed", headers=ours).headers["access-control-allow-origin"] == ours["Origin"]
    assert "access-control-allow-origin" not in ann.request("GET", "feed", headers=theirs).headers
