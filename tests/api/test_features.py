"""What the ranked feed keeps and learns from: features, the log of served pages, and experiments."""

import json

import pytest

from feedloom.actions.served import write_served
from feedloom.consumers import features as consumer
from feedloom.model.records import Kind
from feedloom.reads.served import outcomes
from feedloom.runtime.ranking import PAGES_A_SCROLL
from tests.api.ranked import AMPLE, burst, circle, everywhere, terms, top
from tests.processes import command
from tests.site import run, together


@pytest.fixture
def site(request, make_site):
    return make_site(getattr(request, "param", "embedded"), rank_budget_ms=AMPLE)


def logged(site):
    async def read():
        await write_served(site.ctx)
        return [json.loads(put.value) async for batch in site.ctx.store.scan_records(Kind.SERVED) for put in batch]

    return sorted(run(read()), key=lambda page: (page["at"], page["offset"]))


def count_store_reads(site, monkeypatch):
    calls, edges = [], site.ctx.store.edges
    monkeypatch.setattr(site.ctx.store, "edges", lambda *args, **named: calls.append(args) or edges(*args, **named))
    return calls


@everywhere
def test_the_consumer_works_features_out_ahead_and_follows_an_undoing(site, monkeypatch):
    viv, ann = circle(site, "ann")
    post, other = ann.post(), ann.post()
    site.settle()
    before = terms(viv, post)
    viv.act("like", other)
    ann.post()
    site.settle()
    viv.get("feed")
    with monkeypatch.context() as patch:
        calls = count_store_reads(site, patch)
        after = terms(viv, post)
    assert not calls
    assert after["likedAuthor"] > before["likedAuthor"] == 0
    assert after["authorPace"] < before["authorPace"]
    viv.act("like", other, undo=True)
    site.settle()
    assert terms(viv, post)["likedAuthor"] == 0


def test_the_consumer_spends_nothing_on_those_who_read_in_time_order(site, monkeypatch):
    viv, ann = circle(site, "ann")
    post = ann.post()
    viv.get("feed")
    site.settle()
    viv.act("like", post)
    calls = count_store_reads(site, monkeypatch)
    site.settle()
    assert not calls


def test_features_that_the_consumer_has_no_time_for_are_still_right(site, monkeypatch):
    monkeypatch.setattr(consumer, "MOST_HISTORIES", 0)
    viv, ann = circle(site, "ann")
    post = ann.post()
    assert terms(viv, post)["likedAuthor"] == 0
    viv.act("like", post)
    site.settle()
    assert terms(viv, post)["likedAuthor"] > 0


def test_lost_features_come_back_on_the_first_request(site):
    viv, ann = circle(site, "ann")
    post = ann.post()
    viv.act("like", post)
    before = terms(viv, post)
    site.restart()
    assert terms(viv, post) == pytest.approx(before, abs=0.02)


def test_an_import_and_a_rebuild_reach_a_running_server(site, tmp_path, monkeypatch):
    def feedloom(*arguments):
        assert command(*arguments, data_dir=site.settings.data_dir).returncode == 0
        site.settle()

    viv, _ = circle(site, "ann")
    assert viv.feed(order="top") == []
    for kind, rows in {"posts": "author,text,ref\nann,hello,p1\n", "likes": "user,post\nviv,p1\n"}.items():
        (tmp_path / "rows.csv").write_text(rows)
        feedloom("import", kind, tmp_path / "rows.csv")
    (post,) = viv.feed()
    assert terms(viv, post)["likedAuthor"] > 0
    feedloom("rebuild", "features")
    calls = count_store_reads(site, monkeypatch)
    assert terms(viv, post)["likedAuthor"] > 0
    assert calls


@everywhere
def test_served_pages_are_logged_later_and_joined_with_what_followed(site):
    viv, ann = circle(site, "ann")
    burst(ann, 4)
    viv.get("feed")
    order = viv.feed(order="top", limit=3)
    assert run(outcomes(site.ctx)) == []
    assert [(page["offset"], page["posts"]) for page in logged(site)] == [
        (0, list(map(int, order[:3]))),
        (3, [int(order[3])]),
    ]
    viv.act("like", order[0])
    viv.act("repost", order[1])
    viv.post(replyTo=order[3])
    site.wait(2 * 3_600)
    viv.act("like", order[2])
    found = {each.page.offset: sorted(map(str, each.engaged)) for each in run(outcomes(site.ctx))}
    assert found == {0: sorted(order[:2]), 3: [order[3]]}


def test_the_log_outlasts_a_restart_but_not_its_retention_and_an_erased_reader_is_not_used(site):
    viv, ann = circle(site, "ann")
    ann.post()
    top(viv), top(ann)
    site.restart()
    viv.ok("DELETE", "users/me")
    assert [each.page.user for each in run(outcomes(site.ctx))] == [int(ann.id)]
    site.wait(13 * 86_400)
    assert len(logged(site)) == 2
    site.wait(86_400)
    assert logged(site) == []


def test_asking_for_a_page_again_and_again_does_not_swell_the_log(make_site):
    site = make_site(rank_log_per_hour=1, rank_budget_ms=AMPLE)
    viv = site.user("viv")
    burst(viv, 2)
    cursor = top(viv, limit=1)["nextCursor"]
    for _ in range(20):
        top(viv, cursor=cursor)
    assert len(logged(site)) in (PAGES_A_SCROLL, PAGES_A_SCROLL + 1)


def test_the_log_can_be_turned_off(make_site):
    site = make_site(rank_log_per_hour=0)
    viv = site.user("viv")
    viv.post()
    top(viv)
    assert logged(site) == []


def test_the_operator_changes_weights_and_deals_readers_into_arms(site):
    ann, *readers = site.users("ann", *(f"reader{n}" for n in range(40)))
    old, new = ann.post("https://example.com"), ann.post()
    together(*(reader.send("POST", f"users/{ann.id}/follow") for reader in readers))
    (site.settings.data_dir / "ranking.toml").write_text(
        """weights.link = 3
        experiment.name = "links"
        experiment.arms.links = {share = 0.5}
        experiment.arms.plain = {share = 0.5, order = "latest"}"""
    )
    site.restart()
    feeds = {int(reader.id): reader.feed(order="top") for reader in readers}
    arms = {page["user"]: page["arm"] for page in logged(site) if page["experiment"] == "links"}
    assert set(arms.values()) == {"links", "plain"}
    assert feeds == {user: [old, new] if arm == "links" else [new, old] for user, arm in arms.items()}
