"""What the search and trend benchmarks share: generated posts, and a server that has imported a file of them."""

import itertools
import json
import random
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from bench.rig import Feedloom, timed_ms

COMMON = "the to a and of in is for you it on my this that at with".split()  # noqa: SIM905
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = COMMON + ["".join(each) for each in itertools.product(_SYLLABLES, repeat=3)][::3]
_ZIPF = list(itertools.accumulate(1 / (rank + 2) for rank in range(len(WORDS))))


def words(rng, count):
    return rng.choices(WORDS, cum_weights=_ZIPF, k=count)


def write_posts(path, count, seconds, texts=None, places=0):
    """Posts over the last so many seconds: lines of `texts`, or 6 to 24 words of a Zipf vocabulary and some tags."""
    rng, now = random.Random(1), time.time()
    lines = texts.read_text().splitlines() if texts else None
    with path.open("w") as file:
        for number in range(count):
            tag = f" #{words(rng, 1)[0]}" if number % 5 == 0 else ""
            row = {
                "author": f"u{rng.randrange(count // 20 + 1)}",
                "text": rng.choice(lines) if lines else " ".join(words(rng, rng.randint(6, 24))) + tag,
                "createdAt": round((now - seconds * (1 - number / count)) * 1000),
                "ref": number,
                "location": f"country{(city := rng.randrange(places)) % 5}/city{city}" if places else "",
            }
            file.write(json.dumps(row) + "\n")


@contextmanager
def imported(file, search_url=""):
    """A running server, and the seconds that its consumers took to catch up with the import."""
    with TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        server = Feedloom(Path(folder), {"FEEDLOOM_SEARCH_URL": search_url})
        server.run("import", "posts", file)
        with server.serve():
            yield server, timed_ms(server.settle) / 1000


def search(server, kind, user=None, **params):
    return server.call("GET", f"search/{kind}?{urlencode(params)}", user)["items"]
