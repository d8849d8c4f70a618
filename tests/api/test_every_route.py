"""Walks the OpenAPI spec, so that a route added later is covered too."""

import re

import pytest

from tests.site import Client, Site

SECRET = "xyzzy"
OPEN = {"check_health", "check_readiness", "get_instance", "create_user", "sign_in"}
ADMIN_ONLY = re.compile(r"/admin/|/metrics|/suspension|POST .*/tokens")
ONESELF_ONLY = re.compile(r"^(PATCH|DELETE) .*\{user}(/tokens)?$|\{other}|/(likes|blocks|mutes|follow-requests)$")


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    site = Site(data_dir=tmp_path_factory.mktemp("data"))
    paths = site.anonymous.get("/openapi.json")["paths"]
    site.stop()
    return {f"{method.upper()} {path}": each for path, methods in paths.items() for method, each in methods.items()}


def call(who, route, operation, user="@ann", post="1", **params):
    method, path = route.split()
    path = re.sub(r"\{\w+}", "1", path.replace("{user}", user).replace("{other}", "@ann").replace("{postId}", post))
    wanted = {each["name"] for each in operation.get("parameters", [])}
    body = None
    if "requestBody" in operation:
        replies = {"publish_post": {"text": "x", "replyTo": post}, "publish_tweet": {"content": "x", "reply_to": post}}
        body = replies.get(operation["operationId"], {})
    return who.request(method, path, body, **{name: value for name, value in params.items() if name in wanted})


def test_every_route_but_a_few_needs_a_token(site, routes):
    site.user("ann")
    assert len(routes) > 45
    for who in (site.anonymous, Client(site, "1_wrong")):
        passed = {each["operationId"] for route, each in routes.items() if call(who, route, each).status_code != 401}
        assert passed == OPEN if who is site.anonymous else passed < OPEN


def test_no_user_gets_into_the_admins_routes_or_into_anothers_account(site, routes):
    _, eve = site.users("ann", "eve")
    guarded = {route: each for route, each in routes.items() if ADMIN_ONLY.search(route) or ONESELF_ONLY.search(route)}
    assert len(guarded) > 15
    assert {route: call(eve, route, each).status_code for route, each in guarded.items()} == dict.fromkeys(guarded, 403)


HIDINGS = {
    "private": lambda site, ann, eve, post: (
        ann.ok("PATCH", "users/me", {"private": True}),
        eve.act("follow", ann, undo=True),
    ),
    "blocking": lambda site, ann, eve, post: ann.act("block", eve),
    "blocked": lambda site, ann, eve, post: eve.act("block", ann),
    "deleted": lambda site, ann, eve, post: ann.ok("DELETE", f"posts/{post}"),
    "suspended": lambda site, ann, eve, post: site.admin.ok("POST", "users/@ann/suspension"),
    "erased": lambda site, ann, eve, post: ann.ok("DELETE", "users/me"),
}


@pytest.mark.parametrize("hiding", HIDINGS)
def test_a_hidden_post_leaks_through_no_route_even_before_consumers_run(site, routes, hiding):
    ann, bob, eve = site.users("ann", "bob", "eve")
    eve.follow(ann, bob)
    since, root = eve.get("feed")["sinceCursor"], bob.post()
    post = ann.post(f"{SECRET} findable", replyTo=root)
    below = bob.post(replyTo=post)
    for who in (bob, eve):
        who.act("repost", post)
        who.act("like", post)
    site.settle()
    repost = bob.get("users/me/posts")["items"][0]["repostId"]

    def leaks(methods):
        return {
            route
            for route, each in routes.items()
            if route.startswith(methods) and not route.endswith("/stream")
            for user in (["@ann", "@bob", "me"] if "{user}" in route else [""])
            for target in ([post, root, below, repost] if "{postId}" in route else [post])
            for params in [{}, {"order": "top"}, {"order": "latest", "since": since}]
            if SECRET in call(eve, route, each, user, target, q="findable", **params).text
        }

    assert len(leaks(("GET",))) >= 9
    HIDINGS[hiding](site, ann, eve, post)
    assert leaks(("GET", "PATCH")) == set()
    acts = {route: each for route, each in routes.items() if re.search(r"POST .*/(posts|tweets)", route)}
    assert {call(eve, route, each, post=post).status_code for route, each in acts.items()} == {404}
