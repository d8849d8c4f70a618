"""Running an import, a batch at a time. Every batch can be repeated, so an interrupted run is simply run again."""

from array import array
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, Literal, TypeVar

from msgspec import msgpack
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from feedloom.importing import people
from feedloom.importing.job import ImportJob
from feedloom.importing.posts import Draft, add_posts, parse_post
from feedloom.importing.rows import Columns, Row, read_rows
from feedloom.model.changes import Outdated
from feedloom.model.errors import Invalid

T = TypeVar("T")
R = TypeVar("R")

FileKind = Literal["users", "follows", "posts", "likes"]

BATCH = 5_000

COLUMNS = {
    "users": Columns(
        ["handle"],
        ["name", "bio", "verified", "private", "location"],
        {"private": ["isprivate", "protected", "locked"], "verified": ["isverified"]},
    ),
    "follows": Columns(
        ["follower", "followee"],
        aliases={
            "follower": ["followerid", "followerhandle", "source", "src", "from", "fromnodeid", "user", "userid"],
            "followee": [
                *("followeeid", "followeehandle", "followed", "followedid", "following", "followingid", "follows"),
                *("target", "dst", "to", "tonodeid"),
            ],
        },
        headerless=True,
    ),
    "posts": Columns(
        ["author", "text"],
        ["createdAt", "ref", "replyTo", "repostOf", "location", "data"],
        {"createdAt": ["created", "createdon", "date", "datetime", "time", "timestamp", "postedat", "publishedat"]},
    ),
    "likes": Columns(["user", "post"]),
}


async def run_import(job: ImportJob, kind: FileKind, file: IO[bytes], zipped: bool) -> None:
    rows = read_rows(file, zipped, COLUMNS[kind], job.ignored)
    if kind == "posts":
        return await _import_posts(job, rows)
    steps: dict[str, tuple[Callable[..., Any], Callable[..., Awaitable[None]]]] = {
        "users": (people.parse_user, people.add_users),
        "follows": (people.parse_follow, people.add_follows),
        "likes": (people.parse_like, people.add_likes),
    }
    parse, add = steps[kind]
    for batch in _batches(job.parsed(rows, parse), job.ctx.edges_a_bulk_commit):
        await _attempt(add, job, batch)
    return None


async def _import_posts(job: ImportJob, rows: Iterator[Row]) -> None:
    """Replies and reposts that come before their posts wait on disk, and are tried again from the last to the first.

    One such pass settles a file that runs from newest to oldest.
    """
    batches: Iterator[list[tuple[int, Draft]]] = _batches(job.parsed(rows, partial(parse_post, job)), BATCH)
    while True:
        spool, tried = _Spool(), 0
        for batch in batches:
            tried += len(batch)
            spool.add(await _attempt(add_posts, job, batch))
        batches = spool.backwards()
        if spool.rows in (0, tried):
            break
    for batch in batches:
        for line, draft in sorted(batch, key=lambda row: row[0]):
            field = "replyTo" if draft.reply_to else "repostOf"
            job.fail(line, Invalid(f"no imported post has the ref {draft.parent[:80]!r}", field))


class _Spool:
    def __init__(self) -> None:
        self.rows = 0
        self._file = TemporaryFile()  # noqa: SIM115
        self._starts = array("q")

    def add(self, batch: Sequence[tuple[int, Draft]]) -> None:
        if batch:
            self.rows += len(batch)
            self._starts.append(self._file.tell())
            self._file.write(msgpack.encode(batch[::-1]))

    def backwards(self) -> Iterator[list[tuple[int, Draft]]]:
        with self._file as file:
            for start in reversed(self._starts):
                file.seek(start)
                yield msgpack.decode(file.read(), type=list[tuple[int, Draft]])
                file.truncate(start)


def _batches(rows: Iterable[T], size: int) -> Iterator[list[T]]:
    rows = iter(rows)
    while batch := list(islice(rows, size)):
        yield batch


async def _attempt(add: Callable[[ImportJob, list[T]], Awaitable[R]], job: ImportJob, batch: list[T]) -> R:
    """A server, or another import, may take a handle or a ref between the look-up and the commit."""
    retrying = AsyncRetrying(retry=retry_if_exception_type(Outdated), stop=stop_after_attempt(10), reraise=True)
    return await retrying(add, job, batch)
