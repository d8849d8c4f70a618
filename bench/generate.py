"""A seeded follow graph and seeded texts, for when no real ones are given."""

import gzip
from pathlib import Path

import numpy as np

FOLLOWS_PER_USER = 22


def write_graph(path: Path, users: int, seed: int) -> None:
    """Both degrees are heavy-tailed. At 80,000 users some dozens have over 1,000 followers."""
    rng = np.random.default_rng(seed)
    appetite, fame = rng.lognormal(0, 1.2, users), rng.lognormal(0, 1.25, users)
    follows = users * FOLLOWS_PER_USER
    followers = np.sort(rng.choice(users, follows, p=appetite / appetite.sum()))
    followees = rng.choice(users, follows, p=fame / fame.sum())
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.writelines(f"{a}\t{b}\n" for a, b in zip(followers.tolist(), followees.tolist(), strict=True))


def write_texts(path: Path, seed: int) -> None:
    """Made-up words with Zipf's frequencies, and now and then a hashtag, a mention or a link."""
    rng = np.random.default_rng(seed)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = ["".join(rng.choice(syllables, 1 + (rank > 40) + (rank > 600) + rank % 2)) for rank in range(30_000)]
    weights = 1 / np.arange(1, len(words) + 1)
    drawn = iter(rng.choice(len(words), 50_000 * 25, p=weights / weights.sum()).tolist())
    with path.open("w") as file:
        for length, extra in zip(rng.integers(4, 24, 50_000), rng.integers(0, 8, 50_000), strict=True):
            *text, last = (words[next(drawn)] for _ in range(length))
            endings = [f"#{last}", f"#{last}", f"@u{next(drawn)}", f"https://example.org/{last}"]
            print(*text, endings[extra] if extra < len(endings) else last, file=file)
