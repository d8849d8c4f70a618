"""One run of an import: its tally, and the users that it meets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from feedloom.actions.users import registration
from feedloom.importing.fields import DateOrder, Fields
from feedloom.importing.rows import Row
from feedloom.model.errors import Invalid
from feedloom.model.events import Imported
from feedloom.model.records import Kind, Post, User
from feedloom.rules.tokens import digest_of
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records

T = TypeVar("T")

HANDLES_REMEMBERED = 1_000_000


@dataclass
class ImportJob:
    ctx: Context
    report: Callable[[int, Invalid], None]  # told of each bad row, by line
    date_order: DateOrder | None = None
    added: int = 0
    skipped: int = 0
    failed: int = 0
    ignored: set[str] = field(default_factory=set)  # the file's columns that mean nothing here
    _users: dict[str, int] = field(default_factory=dict)

    def fail(self, line: int, error: Invalid) -> None:
        self.failed += 1
        self.report(line, error)

    def parsed(self, rows: Iterable[Row], parse: Callable[[Fields], T]) -> Iterator[tuple[int, T]]:
        for line, row in rows:
            try:
                if isinstance(row, Invalid):
                    raise row
                yield line, parse(row)
            except Invalid as error:
                self.fail(line, error)

    async def users(self, handles: Iterable[str]) -> dict[str, int]:
        """The id for each handle. Users are made when first met."""
        if len(self._users) > HANDLES_REMEMBERED:
            self._users.clear()
        named = dict.fromkeys(handles)
        if unknown := {handle.lower(): handle for handle in reversed(named) if handle.lower() not in self._users}:
            stored = await load_records(self.ctx.store, Kind.HANDLE, int, list(unknown))
            found = {key: user for key, user in zip(unknown, stored, strict=True) if user}
            new = [
                User(self.ctx.node.next_id(), name, name, placeholder=True)
                for key, name in unknown.items()
                if key not in found
            ]
            await self.ctx.commit_past_caches(
                [change for user in new for change in registration(user)],
                Imported(users=tuple(user.id for user in new)),
            )
            self._users |= found | {user.handle.lower(): user.id for user in new}
        return {handle: self._users[handle.lower()] for handle in named}

    async def posts(self, refs: Iterable[str]) -> dict[str, int]:
        """The id for each ref that has been imported."""
        names = list(set(refs))
        found = await load_records(self.ctx.store, Kind.REF, int, list(map(ref_key, names)))
        return {ref: post for ref, post in zip(names, found, strict=True) if post}

    async def originals(self, ids: Iterable[int]) -> dict[int, Post]:
        """The post for each id, or for a repost the post that it shows. Deleted ones are left out."""
        posts = {post.id: post for post in await load_records(self.ctx.store, Kind.POST, Post, list(ids)) if post}
        shown = await self.originals(reposted) if (reposted := {p.repost_of for p in posts.values()} - {0}) else {}
        return {
            key: found
            for key, post in posts.items()
            if (found := shown.get(post.repost_of) if post.repost_of else post)
        }


def ref_key(ref: str) -> str:
    return digest_of(ref)[:32]
