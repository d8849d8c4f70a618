"""Spacing, arms, intervals, the log's sampling and the ranking file."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import ndcg_score

from feedloom.model.errors import Refused
from feedloom.model.ids import id_at
from feedloom.model.ranking import DEFAULT_WEIGHTS, FEATURES, Arm, Deed, Engagement, Plan, Served
from feedloom.rules.experiments import arm_for, compare
from feedloom.rules.learning import Outcome, credit, ndcg, train
from feedloom.rules.ranking import MOST_IN_A_WINDOW, WINDOW, pack, spread
from feedloom.runtime.plans import load_plan
from feedloom.runtime.ranking import Ranker
from feedloom.settings import Settings

NOW = 1_750_000_000_000
USUAL = Arm("", 1, tuple(DEFAULT_WEIGHTS.values()))


@given(st.lists(st.sampled_from([0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6]), min_size=30, max_size=90))
def test_each_slot_goes_to_the_best_entry_whose_voice_has_room(voices):
    order = spread(voices)
    assert sorted(order) == list(range(len(voices)))
    for slot, place in enumerate(order):
        heard = Counter(voices[each] for each in order[max(0, slot - WINDOW + 1) : slot])
        assert place == min((each for each in order[slot:] if heard[voices[each]] < MOST_IN_A_WINDOW), default=place)


def test_arms_get_their_shares_and_each_experiment_deals_afresh():
    arms = Arm("a", 0.1, ()), Arm("b", 0.3, ())
    one, other = ([arm_for(Plan(USUAL, name, arms), user << 22).name for user in range(10_000)] for name in "xy")
    assert Counter(one) == pytest.approx({"a": 1_000, "b": 3_000, "": 6_000}, abs=120)
    assert sum(pair == ("b", "b") for pair in zip(one, other, strict=True)) == pytest.approx(900, abs=90)


def test_a_release_moves_nobody_to_another_arm():
    plan = Plan(USUAL, "x", (Arm("a", 0.5, ()), Arm("b", 0.5, ())))
    assert "".join(arm_for(plan, user).name for user in range(16)) == "aaaabaaaaaaaaaaa"


@pytest.mark.parametrize("sizes", [(10, 10), (12, 300), (500, 400)])
def test_intervals_are_students_and_welchs(sizes):
    draw = np.random.default_rng(1)
    a, b = (draw.beta(1, 9, size).tolist() for size in sizes)
    for rates, level in (({"a": a, "b": b}, 0.95), ({"a": a, "b": b, "c": a}, 0.975)):
        first, second, *_ = compare(rates)
        for estimate, (low, high) in (
            (first.engagement, stats.ttest_1samp(a, 0).confidence_interval(0.95)),
            (second.difference, stats.ttest_ind(b, a, equal_var=False).confidence_interval(level)),
        ):
            assert (estimate.value, estimate.margin) == pytest.approx(((low + high) / 2, (high - low) / 2), rel=0.005)


def test_too_few_users_give_no_verdict():
    assert not compare({"a": [0.0] * 50, "b": [1.0] * 9})[1].difference.differs_from_zero


def test_ndcg_is_the_usual_one():
    gains = np.random.default_rng(1).random(50)
    assert ndcg(gains, gains) == pytest.approx(ndcg_score([gains], [-np.arange(50)], k=20))


def test_an_act_is_credited_once_to_the_last_page_before_it():
    pages = [Served(1, NOW + at, "", "", 0, [7, 8], b"") for at in (0, 1_000, 3_000)]
    acts = [Engagement(id_at(NOW + 2_000), Deed.LIKE, 7, 2), Engagement(id_at(NOW - 1), Deed.LIKE, 8, 2)]
    assert {each.page.at - NOW: each.engaged for each in credit(pages, acts)} == {0: set(), 1_000: {7}, 3_000: set()}


def pages_where(chance, count):
    draw = np.random.default_rng(1)
    for number in range(count):
        features = np.zeros((10, len(FEATURES)))
        link = features[:, FEATURES.index("link")] = draw.random(10) < np.linspace(0.9, 0.1, 10)
        engaged = np.flatnonzero(draw.random(10) < chance(number, link, np.arange(10)))
        yield Outcome(Served(1, NOW + number, "", "", 0, list(range(10)), pack(features)), set(engaged.tolist()))


def test_training_never_sees_the_later_pages():
    """Readers go for links, until in the last fifth of the time they go for all else."""
    pages = list(pages_where(lambda number, link, _: link ^ (number >= 160), 200))
    training = train(random.Random(1).sample(pages, len(pages)), USUAL.weights)
    assert training.weights["link"] > 2
    assert (training.trained.auc, training.current.auc) == (0, 0.5)
    assert training.weights | {"link": 0} == DEFAULT_WEIGHTS


def test_a_feature_gets_no_credit_for_having_been_shown_first():
    training = train(pages_where(lambda _, link, place: 0.6 / (1 + place), 2_000), USUAL.weights)
    assert abs(training.weights["link"]) < 0.15


def test_a_quiet_site_logs_every_scroll_and_a_busy_one_its_quota():
    random.seed(1)
    for an_hour, expected in ((900, 900), (30_000, 1_000)):
        ranker = Ranker(Plan(USUAL))
        kept = [ranker.sample(NOW + n * 3_600_000 // an_hour, 1_000) for n in range(5 * an_hour)]
        assert sum(kept[-an_hour:]) == pytest.approx(expected, rel=0.1)


def test_weights_lie_over_the_model_and_an_arms_over_both(tmp_path):
    (tmp_path / "m.json").write_text('{"format": 1, "version": "v", "weights": {"age": 1, "link": 2}}')
    (tmp_path / "ranking.toml").write_text(
        'model = "m.json"\nweights.link = 3\n[experiment]\nname = "x"\n'
        'arms.a = {share = 0.1, weights.age = 4}\narms.b = {share = 0.1, model = "m.json"}'
    )
    plan = load_plan(Settings(data_dir=tmp_path))
    assert [dict(zip(FEATURES, arm.weights, strict=True)) for arm in (plan.usual, *plan.arms)] == [
        DEFAULT_WEIGHTS | {"age": age, "link": link} for age, link in ((1, 3), (4, 3), (1, 2))
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("weights.agee = 1", "no feature is called 'agee'"),
        ("weights.age = nan", "weights"),
        ("weight.age = 1", "unknown field `weight`"),
        ("weights = [", "ranking.toml"),
        ('model = "missing.json"', "missing.json: No such file"),
        ('model = "later.json"', "later.json.*format"),
        ('model = "ranking.toml"', "malformed"),
        ('experiment = {name = "x", arms = {a.share = 0.6, b.share = 0.6}}', "come to 1.2"),
        ('experiment = {name = "x", arms = {a.share = 50}}', "share"),
    ],
)
def test_a_ranking_file_at_fault_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "later.json").write_text('{"format": 2, "version": "v", "weights": {}}')
    (tmp_path / "ranking.toml").write_text(text)
    with pytest.raises(Refused, match=cause):
        load_plan(Settings(data_dir=tmp_path))
