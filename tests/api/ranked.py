"""What the tests of the ranked feed share."""

import pytest

from tests.servers import on
from tests.site import together

AMPLE = 60_000  # a budget that a busy machine does not run out of
clustered_too = pytest.mark.parametrize("site", on("embedded", "postgres+valkey"), indirect=True)
everywhere = pytest.mark.parametrize(
    "site", on("embedded", "postgres+valkey", "cassandra+valkey-cluster"), indirect=True
)


def circle(site, *handles):
    """A reader, and the authors that they follow."""
    viv, *authors = site.users("viv", *handles)
    viv.follow(*authors)
    return viv, *authors


def burst(author, count):
    sent = together(*(author.send("POST", "posts", {"text": "hello"}) for _ in range(count)))
    return sorted(response.json()["postId"] for response in sent)


def top(reader, **params):
    return reader.get("feed", order="top", **params)


def terms(reader, post):
    return next(item for item in reader.walk(order="top", explain=True) if item["postId"] == post)["explain"][
        "features"
    ]


def status(site):
    return site.admin.get("admin/status")
