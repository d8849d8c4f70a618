import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedloom.rules.buckets import Bucket, Counts, candidates, sample, voice

TAGS = ["a", "b", "c"]


def reloaded(bucket):
    counts, detail = bucket.stored()
    return Bucket(counts.sketch(), detail)


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from(TAGS))), st.randoms())
def test_a_bucket_counts_authors_whatever_the_order_and_the_repeats(posts, rng):
    voices = [voice(number, author, f"#{tag}") for number, (author, tag) in enumerate(posts)] * 2
    rng.shuffle(voices)
    bucket = Bucket.empty(4096)
    for start in range(0, len(voices), 3):
        bucket.add(voices[start : start + 3])
        bucket = reloaded(bucket)
    for tag in TAGS:
        authors = {author for author, used in posts if used == tag}
        assert Counts(bucket.counts)[tag] == len(authors)
        assert sorted(posts[number][0] for number in sample([bucket], tag).posts) == sorted(authors)


def test_a_busy_bucket_stays_small_and_still_finds_and_sizes_its_heavy_topics():
    rng, bucket = random.Random(1), Bucket.empty(4096)
    for start in range(0, 20_000, 500):
        voices = [
            voice(n, n, f"{'#big' * (n % 10 == 0)} w{n}, x{n}, y{rng.randrange(300)}, z{rng.randrange(300)}")
            for n in range(start, start + 500)
        ]
        bucket.add(voices)
    bucket = reloaded(bucket)
    assert not bucket.add(voices)
    assert len(msgspec.json.encode(bucket.stored())) < 600_000
    assert "big" in candidates([bucket], 1_000)
    assert Counts(bucket.counts)["big"] == pytest.approx(2_000, rel=0.05)
    assert sample([bucket], "big").authors == pytest.approx(2_000, rel=0.5)
