import json
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from feedloom.model.errors import Unavailable
from tests.processes import eventually
from tests.servers import fresh, on
from tests.site import ADMIN_KEY


def samples(site, name, **labels):
    families = text_string_to_metric_families(site.admin.request("GET", "/metrics").text)
    found = (sample for family in families for sample in family.samples if sample.name == f"feedloom_{name}")
    return [sample.value for sample in found if labels.items() <= sample.labels.items()]


def test_metrics_tell_latency_lag_and_work(site):
    ann, viv = site.users("ann", "viv")
    viv.follow(ann)
    for _ in range(3):
        viv.get("feed")
    viv.get(f"posts/{ann.post()}")
    site.wait(40)
    assert samples(site, "lag_seconds", group="fanout")[0] >= 40
    site.settle()
    assert samples(site, "lag_seconds", group="fanout") == samples(site, "dead_letters_total") == [0]
    assert samples(site, "deliveries_total") == samples(site, "rebuilds_total") == [1]
    assert samples(site, "request_seconds_count", route="GET /api/v1/feed", status="200") == [3]
    assert samples(site, "request_seconds_bucket", route="GET /api/v1/posts/{postId}", le="+Inf") == [1]
    assert samples(site, "cache_lookups_total", cache="tokens", result="miss") == [2]


@pytest.mark.parametrize("servers", on("postgres+valkey"))
def test_one_server_reports_the_metrics_of_every_process(launch, cleanup, servers):
    urls = cleanup.enter_context(fresh(servers))
    server, _ = launch("serve", "--port", 0, "--no-consumers", **urls), launch("worker", **urls)
    ann, viv = server.users("ann", "viv")
    viv.follow(ann)
    viv.get("feed")
    ann.post()
    eventually(lambda: sorted(samples(server, "deliveries_total")) == [0, 1])
    assert sorted(samples(server, "posts_total")) == [0, 1]


def test_a_store_that_is_down_gives_503_and_fails_readiness_but_not_health(site, monkeypatch):
    async def down(*_):
        raise Unavailable("the store is out of reach")

    monkeypatch.setattr(site.ctx.store, "records", down)
    responses = [site.admin.request("GET", path) for path in ("/healthz", "/readyz", "users/@ann")]
    assert [(each.status_code, each.headers.get("retry-after")) for each in responses] == [
        (200, None),
        (503, "1"),
        (503, "1"),
    ]


def test_a_failure_is_logged_with_its_request_id_and_without_secrets(make_site, monkeypatch, capsys):
    site = make_site(access_log="on")
    ann = site.user("ann", password="a secret phrase")
    monkeypatch.setattr(site.ctx.store, "records", None)
    response = ann.request("POST", "sessions", {"handle": "ann", "password": "a secret phrase"})
    assert (response.status_code, "NoneType" in response.text) == (500, False)
    output = capsys.readouterr().err
    lines = [
        line for line in map(json.loads, output.splitlines()) if line["request_id"] == response.headers["x-request-id"]
    ]
    assert ([line["event"] for line in lines], "TypeError" in lines[0]["exception"]) == (
        ["request failed", "request"],
        True,
    )
    assert not any(secret in output for secret in ("secret phrase", ann.secret, ADMIN_KEY))


@pytest.mark.slow
def test_generated_requests_find_no_server_error_and_no_mismatch_with_the_spec(launch, tmp_path):
    server = launch("serve", "--port", 0)
    ann, bob = server.users("ann", "bob")
    bob.follow(ann)
    bob.act("repost", post := ann.post("a #tag for @bob", data={"a": 1}))
    bob.post(replyTo=post)
    server.settle()
    known = f'[parameters]\n"path.postId" = "{post}"\n"path.user" = "@ann"\n"query.q" = "tag"\n'
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    for config, methods in ((known, ["--include-method=GET"]), ("", [])):
        (tmp_path / "schemathesis.toml").write_text(config)
        arguments = [f"{server.url}/openapi.json", f"--checks={checks}", "--seed=1", "--max-examples=15", *methods]
        arguments += ["--phases=coverage,fuzzing", "--exclude-path-regex=stream", "--suppress-health-check=all"]
        arguments += [f"--header=Authorization: Bearer {ADMIN_KEY}", "--header=Act-As: @bob"]
        result = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", "run", *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout[-6_000:] + result.stderr
        assert "passed" in result.stdout
