import json
import random
from itertools import count

import pytest

from feedloom.consumers.trends import TRENDS, rebuild_trends
from feedloom.importing.job import ImportJob
from feedloom.importing.run import run_import
from feedloom.model.events import Imported
from feedloom.model.ids import time_at
from feedloom.rules.trends import DAY, HOUR, MINUTE
from tests.processes import command
from tests.servers import on
from tests.site import run, together

FILLER = [f"{a}{b}{c}" for a in "bdfgklmnp" for b in ("ala", "ero", "inu", "ost") for c in "kmrstvz"]
_numbers = count()


def chatter(number):
    return ", ".join(random.Random(number).sample(FILLER, 5))


def rows(text, authors, ago=0, varied=False, **fields):
    """A post by each of so many new authors."""
    numbers = [next(_numbers) for _ in range(authors)]
    return [
        {"author": f"u{n}", "text": f"{text}. {chatter(at) * varied}", "ref": str(n), "ago": ago, **fields}
        for at, n in enumerate(numbers, hash(ago) + len(text) * 1000)
    ]


def load(site, posts):
    now, file = site.clock.now(), site.settings.data_dir / "posts.jsonl"
    file.write_text("\n".join(json.dumps(row | {"createdAt": now - row["ago"]}) for row in posts))
    with file.open("rb") as raw:
        run(run_import(ImportJob(site.ctx, lambda _, error: pytest.fail(str(error)), None), "posts", raw, False))
    site.settle()


def trends(site, **params):
    site.wait(60)
    return site.admin.get("trends", **params)["items"]


def names(site, **params):
    return [trend["name"] for trend in trends(site, **params)]


@pytest.mark.parametrize("how", ["suspension", "delete", "erase", "private", "edit"])
def test_authors_count_not_posts_and_withdrawn_posts_stop_trending(site, how):
    crowd = site.users(*(f"x{n}" for n in range(30)))
    posts = [author.post("#x") for author in crowd]
    load(site, rows("#y", 10) + rows("#z", 200, author="loud"))
    assert [(trend["name"], trend["postCount"]) for trend in trends(site)] == [("#x", 30), ("#y", 10)]
    for author, post in zip(crowd, posts, strict=True):
        caller, *request = {
            "suspension": (site.admin, "POST", f"users/{author.id}/suspension"),
            "delete": (author, "DELETE", f"posts/{post}"),
            "erase": (author, "DELETE", "users/me"),
            "private": (author, "PATCH", "users/me", {"private": True}),
            "edit": (author, "PATCH", f"posts/{post}", {"text": "."}),
        }[how]
        caller.ok(*request)
    assert names(site) == ["#y"]


def test_a_flood_of_varied_text_by_one_author_drowns_nothing(site):
    flood = [row for n in range(200) for row in rows(f"#z {' '.join(f'w{n}x{k}' for k in range(9))}", 1, author="loud")]
    load(site, flood + rows("we are all talking about this one #y", 10))
    assert names(site) == ["#y"]


def test_growth_trends_and_habit_does_not_even_when_volume_rises(site):
    def hour(ago, scale):
        return rows("#coffee", 6 * scale, ago, varied=True) + rows("", 24 * scale, ago, varied=True)

    past = [row for day in range(1, 8) for row in hour(day * DAY, 1)]
    load(site, past + hour(0, 4) + rows("Eclipse", 12, varied=True))
    assert names(site) == ["eclipse"]


def test_a_trend_passes_through_the_windows_and_ends(site):
    load(site, rows("#x", 20))
    scores = []
    for minutes in (0, 8, 30, 120, 120):
        site.wait(minutes * 60)
        scores.append(sum(trend["score"] for trend in trends(site)))
    assert scores[0] > scores[1] > scores[2] > scores[3] > scores[4] == 0


def test_near_duplicates_fold_into_one_and_stop_words_stay_out(site):
    load(
        site,
        rows("#SuperBowl", 10)
        + rows("the super bowl", 3)
        + rows("#super_bowl", 2)
        + rows("a solar eclipse", 14)
        + rows("war ein Erdbeben", 13)
        + rows("地震です", 12)
        + rows("hi @Ada", 4),
    )
    assert sorted(names(site)) == ["#SuperBowl", "@Ada", "erdbeben", "solar eclipse", "地震"]


def test_pasted_text_counts_for_less(site):
    pasted = [row for n in range(40) for row in rows(f"Win free coins today, just click #promo {n} @u{n}", 1)]
    load(site, pasted + rows("#organic", 12, varied=True))
    assert names(site) == ["#organic", "#promo"]


@pytest.mark.parametrize("servers", on("embedded", "postgres"))
def test_control_characters_in_a_location_are_left_out_of_its_name(make_site, servers):
    site = make_site(servers)
    for n in range(6):
        site.user(f"local{n}").ok("POST", "posts", {"text": "#metro", "location": "ri\0o"})
        site.settle()
    assert names(site, location="rio") == names(site, location="r\0io") == ["#metro"]
    assert run(site.ctx.log.dead_letters()) == []


def test_a_location_puts_its_own_trends_first(site):
    for n in range(5):
        site.user(f"local{n}", location="Brazil/São Paulo").post("#metro")
    load(site, rows("#world", 60) + rows("#praia", 9, location="brazil/rio") + rows("#tea", 12, location="uk"))
    assert names(site) == names(site, location="atlantis") == ["#world", "#tea", "#praia", "#metro"]
    assert names(site, location="brazil") == ["#praia", "#metro", "#world", "#tea"]
    assert names(site, location="brazil/sao_paulo", limit=2) == ["#metro", "#praia"]


def test_the_operator_denies_and_categorises(site):
    load(site, rows("#Final", 12) + rows("rude remark", 12) + rows("#other", 5))
    assert len(names(site)) == 3
    rules = {"deny": ["#RUDE"], "categories": {"Sports": ["final"]}}
    assert site.user("ada").request("PUT", "admin/trends", rules).status_code == 403
    assert site.admin.request("PUT", "admin/trends", {"deny": ["#"]}).status_code == 422
    assert site.admin.ok("PUT", "admin/trends", rules) == site.admin.get("admin/trends") == rules
    assert site.admin.get("/v1/trends")["trends"] == [
        {"name": "#Final", "tweet_count": 12, "context": "Sports"},
        {"name": "#other", "tweet_count": 5, "context": "Trending"},
    ]


@pytest.mark.parametrize("servers", on("embedded", "postgres", "cassandra"))
def test_counts_survive_racing_workers_redelivery_a_restart_and_a_rebuild(make_site, servers):
    site = make_site(servers)
    posts = [int(author.post("#x")) for author in site.users(*(f"x{n}" for n in range(12)))]
    together(*(TRENDS.apply(site.ctx, [Imported(posts=tuple(posts[n : n + 4]))]) for n in range(0, 12, 3)))
    first = trends(site)
    assert [(trend["name"], trend["postCount"]) for trend in first] == [("#x", 12)]
    site.restart()
    site.settle()
    assert trends(site) == first
    run(rebuild_trends(site.ctx))
    assert trends(site) == first


def test_replay_follows_the_clock_of_a_file(tmp_path):
    start, file = 19_000 * DAY, tmp_path / "posts.jsonl"
    posts = [row for minute in range(0, 180, 2) for row in rows("", 1, minute * MINUTE, varied=True)]
    posts += rows("Eclipse", 9, 2 * HOUR + MINUTE, varied=True)
    file.write_text("".join(json.dumps(row | {"createdAt": str(time_at(start + row["ago"]))}) + "\n" for row in posts))
    lines = map(json.loads, command("trends", "replay", file, "--step", "1h").stdout.splitlines())
    assert [(line["at"], [trend["name"] for trend in line["trends"]]) for line in lines] == [
        ("2022-01-08T01:00:00Z", []),
        ("2022-01-08T02:00:00Z", []),
        ("2022-01-08T03:00:00Z", ["eclipse"]),
    ]
    file.write_text('{"author": "ada", "text": "undated"}\n')
    refused = command("trends", "replay", file)
    assert (refused.returncode, f"{file}:1: createdAt" in refused.stderr) == (1, True)
