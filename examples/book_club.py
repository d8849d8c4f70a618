"""A small application with Feedloom behind it. It needs only the standard library and a running server:

python examples/book_club.py http://127.0.0.1:8000 "$(cat feedloom-data/admin.key)"
"""

import json
import sys
import time
from collections.abc import Iterator
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen


class Feedloom:
    """Your back end holds the admin key, and says for whom it acts."""

    def __init__(self, url: str, admin_key: str) -> None:
        self.url, self.admin_key = url, admin_key

    def call(self, method: str, path: str, user: str = "", body: object = None, key: str = "", **query: object) -> dict:
        headers = {"Authorization": f"Bearer {self.admin_key}", "Act-As": user and f"@{user}", "Idempotency-Key": key}
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.url}/api/v1{path}?{urlencode(query)}"
        request = Request(url, data, {name: value for name, value in headers.items() if value}, method=method)
        try:
            with urlopen(request, timeout=10) as response:
                return json.loads(response.read() or "{}")
        except HTTPError as error:
            raise SystemExit(json.load(error)["detail"]) from None

    def walk(self, path: str, user: str, **query: object) -> Iterator[dict]:
        while True:
            page = self.call("GET", path, user, **query)
            yield from page["items"]
            if page["nextCursor"] is None:
                return
            query["cursor"] = page["nextCursor"]


def review(feedloom: Feedloom, number: int, member: str, book: str, text: str) -> None:
    """Keyed by the club's own id, so that sending it twice posts it once."""
    feedloom.call("POST", "/posts", member, {"text": text, "data": {"book": book}}, key=f"review-{number}")


def main(url: str, admin_key: str) -> None:
    feedloom = Feedloom(url, admin_key)
    for member in ("bookworm", "reviewer"):
        feedloom.call("POST", "/users", body={"handle": member}, key=f"member-{member}")
    feedloom.call("POST", "/users/@reviewer/follow", "bookworm")

    review(feedloom, 1, "reviewer", "Moby-Dick", "Too much about whales.")
    since = feedloom.call("GET", "/feed", "bookworm")["sinceCursor"]
    review(feedloom, 2, "reviewer", "Middlemarch", "Not a whale in sight. #bliss")

    while feedloom.call("GET", "/admin/status")["backlog"]:  # only so that this script prints the same each time
        time.sleep(0.05)
    for title, path, query in [
        ("new", "/feed", {"since": since}),
        ("feed", "/feed", {"limit": 1}),
        ("found", "/search/posts", {"q": "#bliss"}),
    ]:
        for post in feedloom.walk(path, "bookworm", **query):
            print(f"{title}: @{post['author']['handle']}: {post['text']}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
