"""Loads an export. Every commit is safe to repeat, so a restore that was cut short is simply run again.

An export of a running system is no snapshot, so what hangs on a user or post that it lacks is left out here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec import json
from msgspec.structs import replace
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from feedloom.actions.posts import insertion, repost_key
from feedloom.actions.storage import require_files
from feedloom.actions.users import registration
from feedloom.consumers.caches import rebuild_timelines
from feedloom.exporting.files import copy_in
from feedloom.exporting.format import (
    BATCH_ROWS,
    EDGE_FILES,
    FILE_LIST,
    MANIFEST,
    RECORD_FILES,
    EdgeRow,
    FileRow,
    Manifest,
    Progress,
    RecordRow,
    checksum,
    read_manifest,
    read_rows,
)
from feedloom.model.changes import Change, Link, Put
from feedloom.model.edges import Relation
from feedloom.model.errors import Refused, Unavailable
from feedloom.model.events import Event, Imported
from feedloom.model.media import Media
from feedloom.model.records import Kind, Post, Token, User
from feedloom.runtime.context import Context
from feedloom.runtime.loading import existing, load_records

T = TypeVar("T")

_UNDER_WAY = "restoring"  # a META record: the checksum of the manifest
_TARGETS = {
    **dict.fromkeys([Relation.FOLLOW, Relation.REQUEST, Relation.BLOCK, Relation.MUTE], Kind.USER),
    Relation.LIKE: Kind.POST,
}
"""What is at the far end of the edges that start at a user."""


async def check_whole(ctx: Context) -> None:
    if (await ctx.store.records(Kind.META, [_UNDER_WAY]))[0]:
        raise Refused("this store holds a restore that has not finished; wait for it, or run `feedloom restore` again")


async def restore_from(ctx: Context, folder: Path, progress: Progress) -> tuple[Manifest, int]:
    """Returns the manifest, and how many rows were left out."""
    progress("Checking", 0, None)
    manifest, name = read_manifest(folder), checksum(folder / MANIFEST)
    progress("Checking", 1, 1)
    (under_way,) = await load_records(ctx.store, Kind.META, str, [_UNDER_WAY])
    held = await anext(ctx.store.scan_records(*RECORD_FILES), None)
    if under_way != name and (under_way or held):
        raise Refused("the store is not empty; restore into a new data folder, database or keyspace")
    job = _Restore(ctx, folder, manifest, progress)
    await job.commit([Put.of(Kind.META, _UNDER_WAY, name)])
    async with ctx.store.filling():
        await job.users()
        await job.originals()
        await job.replies_and_reposts()
        for relation in EDGE_FILES:
            await job.edges(relation)
        progress("Indexing", 0, None)
    progress("Indexing", 1, 1)
    # Passwords and tokens come after blocks and follows, so nobody signs in to see what those would hide.
    for kind in RECORD_FILES:
        if kind not in (Kind.USER, Kind.POST):
            await job.records(kind)
    await job.files()
    await rebuild_timelines(ctx)
    await job.commit([Put(Kind.META, _UNDER_WAY, None)])
    return manifest, job.left_out


@dataclass
class _Restore:
    ctx: Context
    folder: Path
    manifest: Manifest
    progress: Progress
    left_out: int = 0
    ownerless_media: set[str] = field(default_factory=set)

    async def users(self) -> None:
        for rows in self._rows(RECORD_FILES[Kind.USER], RecordRow, "Users"):
            users = [json.decode(row.value, type=User) for row in rows]
            won = await self._first_come(Kind.HANDLE, [(user.handle.lower(), user.id) for user in users])
            # One gave its handle up, and the other took it, while the export ran.
            users = [u if u.id in won else replace(u, handle=f"{u.handle[:44]}_{u.id}") for u in users]
            changes = [change for user in users for change in registration(user)]
            await self.commit(changes, Imported(users=tuple(user.id for user in users)))

    async def originals(self) -> None:
        for posts in self._posts("Posts"):
            originals = [post for post in posts if not post.repost_of]
            authors = await existing(self.ctx.store, Kind.USER, [post.author for post in originals])
            await self._insert(originals, [post for post in originals if post.author in authors])

    async def replies_and_reposts(self) -> None:
        """A second pass, as a post may stand before the one that it points to."""
        for posts in self._posts("Replies and reposts"):
            replies, reposts = [post for post in posts if post.reply_to], [post for post in posts if post.repost_of]
            pointed = [*(post.repost_of for post in reposts), *(end for p in replies for end in (p.id, p.reply_to))]
            there = await existing(self.ctx.store, Kind.POST, pointed)
            await self.commit(
                [Link(Relation.REPLY, p.reply_to, p.id, p.id) for p in replies if {p.id, p.reply_to} <= there]
            )
            authors = await existing(self.ctx.store, Kind.USER, [post.author for post in reposts])
            won = await self._first_come(Kind.REPOST, [(repost_key(p.author, p.repost_of), p.id) for p in reposts])
            await self._insert(
                reposts, [p for p in reposts if p.author in authors and p.repost_of in there and p.id in won]
            )

    async def edges(self, relation: Relation) -> None:
        for rows in self._rows(EDGE_FILES[relation], EdgeRow, f"Edges: {relation.name.lower()}"):
            links = [Link(relation, row.source, row.target, row.at) for row in rows]
            if kind := _TARGETS.get(relation):
                sources = await existing(self.ctx.store, Kind.USER, [link.source for link in links])
                targets = await existing(self.ctx.store, kind, [link.target for link in links])
                links = [link for link in links if link.source in sources and link.target in targets]
            self.left_out += len(rows) - len(links)
            await self.commit(links)

    async def records(self, kind: Kind) -> None:
        for rows in self._rows(RECORD_FILES[kind], RecordRow, f"Records: {kind.name.lower()}"):
            owned = [_owned(Put(kind, row.key, bytes(row.value), expires=row.expires)) for row in rows]
            users = await existing(self.ctx.store, Kind.USER, [owner for owner, _ in owned if owner])
            kept = [changes for owner, changes in owned if not owner or owner in users]
            self.left_out += len(rows) - len(kept)
            if kind is Kind.MEDIA:
                self.ownerless_media |= {
                    row.key for row, (owner, _) in zip(rows, owned, strict=True) if owner not in users
                }
            await self.commit([change for changes in kept for change in changes])

    async def files(self) -> None:
        for rows in self._rows(FILE_LIST, FileRow, "Files"):
            names = [row.name for row in rows if row.name.split("/")[1] not in self.ownerless_media]
            await require_files(self.ctx, adding=True)
            await copy_in(self.ctx.files, self.folder, names)

    @retry(
        retry=retry_if_exception_type(Unavailable), stop=stop_after_attempt(5), wait=wait_exponential(), reraise=True
    )
    async def commit(self, changes: Sequence[Change], *events: Event) -> None:
        """Without conditions, and past the caches, which are dropped at the end."""
        plain = [replace(c, expect=...) if isinstance(c, Put) and c.expect is not ... else c for c in changes]
        await self.ctx.commit_past_caches(plain, *events)

    async def _insert(self, read: list[Post], kept: list[Post]) -> None:
        self.left_out += len(read) - len(kept)
        rows = [row for post in kept for row in insertion(post)]
        changes = [row for row in rows if not (isinstance(row, Link) and row.relation is Relation.REPLY)]
        await self.commit(changes, Imported(posts=tuple(post.id for post in kept)))

    def _posts(self, step: str) -> Iterator[list[Post]]:
        for rows in self._rows(RECORD_FILES[Kind.POST], RecordRow, step):
            yield [json.decode(row.value, type=Post) for row in rows]

    def _rows(self, name: str, shape: type[T], step: str) -> Iterator[list[T]]:
        most = self.ctx.edges_a_bulk_commit if shape is EdgeRow else BATCH_ROWS
        for rows in read_rows(self.folder / name, shape, most):
            yield rows
            self.progress(step, len(rows), self.manifest.parts[name].rows)

    async def _first_come(self, kind: Kind, claims: list[tuple[str, int]]) -> set[int]:
        """The ids that get the unique key that they ask for."""
        holders: dict[str, int] = {}
        stored = await load_records(self.ctx.store, kind, int, [key for key, _ in claims])
        return {
            made
            for (key, made), held in zip(claims, stored, strict=True)
            if holders.setdefault(key, held or made) == made
        }


def _owned(put: Put) -> tuple[int, list[Change]]:
    """The user that a record is nothing without, if any, and the rows that it stands for."""
    if put.kind is Kind.TOKEN and put.value:
        token = json.decode(put.value, type=Token)
        return token.user, [put, Link(Relation.TOKEN, token.user, token.id, token.id)]
    if put.kind is Kind.MEDIA and put.value:
        return json.decode(put.value, type=Media).owner, [put]
    return int(put.key) if put.kind is Kind.PASSWORD else 0, [put]
