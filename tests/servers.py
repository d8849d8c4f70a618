"""The real servers that tests may use: the lines of `scripts/services up`, in the file that TEST_SERVICES names."""

import os
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from tests.site import run

_SCHEMES = {
    "postgresql": "postgres",
    "cassandra": "cassandra",
    "redis": "valkey",
    "rediss": "valkey-tls",
    "redis+cluster": "valkey-cluster",
    "kafka": "kafka",
    "opensearch+http": "opensearch",
    "s3": "s3",
}


def _read():
    lines = Path(path).read_text().split() if (path := os.environ.get("TEST_SERVICES")) else []
    urls = [line.partition("=")[2] for line in lines]
    return {_SCHEMES[urlsplit(url).scheme] + ("-sasl" if "sasl=" in url else ""): url for url in urls}


URLS = _read()


def on(*names):
    """Test parameters: "embedded", or servers by name. Join several with a plus sign.

    A test is skipped when its servers are not up, unless TEST_EVERY_SERVICE is set: then it fails.
    """

    def marks(name):
        absent = not (os.environ.get("TEST_EVERY_SERVICE") or set(name.split("+")) <= URLS.keys())
        return [pytest.mark.servers, pytest.mark.skipif(absent, reason=f"needs {name}")]

    return [name if name == "embedded" else pytest.param(name, marks=marks(name)) for name in names]


@contextmanager
def fresh(names):
    """Settings for a new, empty installation on the named servers."""
    settings, cleanups = {}, []
    for name in set(names.split("+")) - {"embedded"}:
        url, unique = urlsplit(URLS[name]), f"test_{uuid4().hex[:12]}"
        match name.partition("-")[0]:
            case "postgres":
                run(_on_postgres(f"CREATE DATABASE {unique}"))
                cleanups.append(f"DROP DATABASE {unique} WITH (FORCE)")
                settings["store_url"] = url._replace(path=f"/{unique}").geturl()
            case "cassandra":
                settings["store_url"] = url._replace(path=f"/{unique}").geturl()
            case "valkey":
                settings["cache_url"] = URLS[name]
            case "kafka":
                query = f"partitions=8&{url.query}".rstrip("&")  # few, so that topics are made quickly
                settings["events_url"] = url._replace(path=f"/{unique}", query=query).geturl()
            case "opensearch":
                settings["search_url"] = URLS[name]
            case "s3":
                settings["media_url"] = url._replace(path=f"/{unique}").geturl()
    try:
        yield settings
    finally:
        for statement in cleanups:
            run(_on_postgres(statement))


async def _on_postgres(statement):
    import asyncpg

    connection = await asyncpg.connect(URLS["postgres"])
    await connection.execute(statement)
    await connection.close()
