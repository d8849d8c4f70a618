from hypothesis import given
from hypothesis import strategies as st

from feedloom.model.ids import MAX_ID
from feedloom.model.views import Window
from feedloom.rules import merge
from feedloom.rules.cursors import REMEMBERED, Poll, Scroll, parse_poll, parse_scroll
from feedloom.rules.fanout import idle_limit, should_pull

small = st.integers(1, 60)
snowflakes = st.integers(1, MAX_ID)


@st.composite
def sources(draw):
    """Everything that there is, and windows on it: complete above their floors, with repeats and strays below."""
    lists = draw(st.lists(st.lists(small), max_size=4))
    windows = []
    for ids in lists:
        floor, stray = draw(st.just(0) | small), draw(small)
        windows.append(Window(sorted(each for each in ids if each > floor or each == stray), floor))
    return sorted({each for ids in lists for each in ids}), windows


@given(sources(), small, st.integers(1, 8))
def test_a_merge_never_skips_and_ends_only_at_the_end(source, before, count):
    everything, windows = source
    expected = [each for each in reversed(everything) if each < before]
    if merged := merge.newest(windows, before, count):
        ids, more = merged
        assert ids == expected[: len(ids)]
        assert len(ids) <= count
        assert (more and ids) or ids == expected
    else:
        assert any(window.floor or len(set(window.ids)) < len(window.ids) for window in windows)


@given(sources(), small, st.integers(1, 8))
def test_a_rising_merge_is_exact_or_left_to_the_store(source, after, count):
    everything, windows = source
    expected = [each for each in everything if each > after]
    beyond_reach = any(window.floor > after for window in windows)
    assert merge.oldest(windows, after, count) == (None if beyond_reach else (expected[:count], len(expected) > count))


@given(snowflakes, st.lists(snowflakes, max_size=100))
def test_a_scroll_remembers_the_latest_reposts_that_it_can_still_meet(before, reposted):
    ahead = [post for post in reposted if post < before]
    assert parse_scroll(str(Scroll(before, reposted))) == Scroll(before, ahead[-REMEMBERED:])


@given(st.lists(snowflakes, min_size=2, max_size=REMEMBERED, unique=True).map(sorted))
def test_a_poll_survives_its_cursor(ids):
    poll = Poll(ids[0], ids[1], ids[1:])
    assert parse_poll(str(poll), "since") == poll


def test_an_account_hovering_at_the_threshold_does_not_flap():
    assert [should_pull(followers, 100, False) for followers in (100, 101)] == [False, True]
    assert [should_pull(followers, 100, True) for followers in (90, 91, 100)] == [False, True, True]


def test_deeper_lag_sheds_more_recent_readers_but_never_those_here_now():
    limits = [idle_limit(lag, 30 * 86_400) for lag in (29, 30, 60, 10**6)]
    assert limits[0] is None
    assert 30 * 86_400 > limits[1] > limits[2] > limits[3] == 300
