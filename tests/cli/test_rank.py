"""`feedloom rank`, and the simulation that judges it."""

import asyncio
import json
import re

import pytest

from bench.simulation import simulate
from feedloom.actions.served import write_served
from feedloom.cli import app
from feedloom.model.errors import Refused
from tests.site import ids, run, together


@pytest.fixture
def site(make_site):
    return make_site(rank_budget_ms=60_000)


@pytest.fixture
def rank(site, monkeypatch, capsys):
    """In this process, which spares each call the import of scikit-learn."""
    monkeypatch.setattr("feedloom.settings.Settings.from_environment", lambda: site.settings)

    def call(*arguments):
        run(write_served(site.ctx))
        app(["rank", *map(str, arguments)], result_action="return_value")
        return capsys.readouterr().out

    return call


def readers_who_like_links(site, count):
    """They follow an author with four posts, of which the older two hold links."""
    ann, *readers = site.users("ann", *(f"reader{n}" for n in range(count)))
    links = [ann.post("https://example.com") for _ in range(2)]
    ann.post(), ann.post()
    together(*(reader.send("POST", f"users/{ann.id}/follow") for reader in readers))
    return readers, links


def read_and_like(readers, liked, limit):
    pages = together(*(reader.send("GET", "feed", order="top", limit=limit) for reader in readers))
    shown = [(reader, post) for reader, page in zip(readers, pages, strict=True) for post in ids(page.json()["items"])]
    together(*(reader.send("POST", f"posts/{post}/like") for reader, post in shown if post in liked))


def test_a_trained_model_is_a_data_file_that_the_feed_can_be_given(site, rank):
    (viv, *readers), links = readers_who_like_links(site, 61)
    with pytest.raises(Refused, match=r"training needs 50 logged pages.*there are 0"):
        rank("train")
    read_and_like(readers, links, 4)
    output = rank("train")
    assert "Fitted on 48 pages. Held out: 12" in output
    marks = {name: float(auc) for name, auc in re.findall(r"(current|trained) +(\S+) +\d", output)}
    assert marks["current"] < marks["trained"] == 1
    (path,) = (site.settings.data_dir / "models").iterdir()
    assert json.loads(path.read_text())["format"] == 1
    with pytest.raises(Refused, match="File exists"):
        rank("train", "--out", path)

    def weight_of_a_link():
        items = viv.walk(order="top", explain=True)
        return max(item["explain"]["features"]["link"] for item in items)

    assert weight_of_a_link() == 0
    (site.settings.data_dir / "ranking.toml").write_text(output.splitlines()[-1])
    site.restart()
    assert weight_of_a_link() == json.loads(path.read_text())["weights"]["link"] > 1


def test_the_report_finds_the_arm_that_readers_prefer(site, rank):
    with pytest.raises(Refused, match="sets up no experiment"):
        rank("report")
    (site.settings.data_dir / "ranking.toml").write_text(
        '[experiment]\nname = "links"\narms.usual.share = 0.5\narms.links = {share = 0.5, weights.link = 5}'
    )
    site.restart()
    readers, links = readers_who_like_links(site, 70)
    read_and_like(readers, links, 2)
    usual, better = (line.split() for line in rank("report").splitlines()[2:])
    assert (usual[0], usual[2], better[0], better[2], better[-1]) == ("usual", "0.00%", "links", "100.00%", "better")
    assert int(usual[1]) + int(better[1]) == 70
    with pytest.raises(Refused, match="no page has been logged for the experiment 'other'"):
        rank("report", "--experiment", "other")


def test_in_a_simulation_trained_beats_default_beats_chronological_and_equal_arms_seldom_differ():
    result = asyncio.run(simulate(readers=70, days=3, seed=1))
    assert result.ndcg["trained"] > result.ndcg["default"] > result.ndcg["chronological"]
    assert 0.03 < result.false_alarms < 0.07
