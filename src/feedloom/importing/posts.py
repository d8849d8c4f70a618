"""Importing posts, each at its own place in time."""

import random
from collections.abc import Collection, Sequence

from msgspec import Struct, json

from feedloom.actions.posts import insertion, repost_key
from feedloom.importing import fields
from feedloom.importing.fields import Fields
from feedloom.importing.job import ImportJob, ref_key
from feedloom.model import limits
from feedloom.model.changes import Change, Put
from feedloom.model.errors import Invalid
from feedloom.model.events import Imported
from feedloom.model.ids import EPOCH_MS, imported_id, ms_of
from feedloom.model.records import Kind, Post
from feedloom.rules.validation import check_length, check_text, data_as_text
from feedloom.runtime.loading import existing

CLOCK_SLACK_MS = 60_000


class Draft(Struct, array_like=True):
    author: str
    text: str
    at: int | None
    ref: str
    reply_to: str
    repost_of: str
    location: str
    data: str

    @property
    def name(self) -> str:
        """A row without a ref is known by its content, so that a second run skips it too."""
        return self.ref or json.encode(self).decode()

    @property
    def parent(self) -> str:
        return self.reply_to or self.repost_of


def parse_post(job: ImportJob, row: Fields) -> Draft:
    ref, reply_to, repost_of = (fields.ref(row, each) for each in ("ref", "replyTo", "repostOf"))
    location = fields.text(row, "location").strip()
    text = "" if repost_of else fields.text(row, "text", required=True)
    check_text(text, job.ctx.settings.max_post_length, may_be_empty=bool(repost_of))
    check_length(location, limits.LOCATION_LENGTH, "location")
    if reply_to and repost_of:
        raise Invalid("a row is a reply or a repost, not both", "repostOf")
    at = fields.moment(row, "createdAt", job.date_order)
    if at is not None and not EPOCH_MS <= at <= job.ctx.clock.now() + CLOCK_SLACK_MS:
        raise Invalid(f"{row['createdAt']!r} is before the year 2000 or in the future", "createdAt")
    return Draft(
        fields.handle(row, "author"),
        text,
        at,
        ref,
        reply_to,
        repost_of,
        location,
        data_as_text(fields.data(row, "data")),
    )


async def add_posts(job: ImportJob, batch: Sequence[tuple[int, Draft]]) -> list[tuple[int, Draft]]:
    """Returns the rows that name a post not met so far, which may stand further down the file."""
    known = await job.posts([draft.name for _, draft in batch] + [draft.parent for _, draft in batch if draft.parent])
    fresh = [(line, draft) for line, draft in batch if draft.name not in known]
    parents = await job.originals({known[draft.parent] for _, draft in fresh if draft.parent in known})
    authors = await job.users(draft.author for _, draft in fresh)
    ids, taken = await _free_ids(job, fresh)

    changes: list[Change] = []
    made: dict[int, Post] = {}
    reposts: set[str] = set()
    waiting = []
    for line, draft in fresh:
        if draft.name in known:
            continue
        if draft.parent and draft.parent not in known:
            waiting.append((line, draft))
            continue
        parent = parents.get(known[draft.parent]) if draft.parent else None
        post = Post(
            ids[line], authors[draft.author], draft.text, location=draft.location, data=draft.data, ref=draft.ref
        )
        if draft.reply_to:
            # What answers a deleted post counts as answering no one whom a reader follows.
            post.reply_to, post.reply_to_author = (parent.id, parent.author) if parent else (known[draft.parent], -1)
        elif draft.repost_of:
            if parent is None or (key := repost_key(post.author, parent.id)) in reposts:
                continue
            if (await job.ctx.store.records(Kind.REPOST, [key]))[0]:
                continue
            reposts.add(key)
            post.repost_of = parent.id
            if post.id < parent.id:  # feeds count on a repost being newer than its post
                post.id = await _free_id(job, ms_of(parent.id) + 1, taken)
        known[draft.name], made[post.id], parents[post.id] = (
            post.id,
            post,
            parent if post.repost_of and parent else post,
        )
        changes += [Put.claim(Kind.REF, ref_key(draft.name), post.id), *insertion(post)]
    await job.ctx.commit_past_caches(changes, Imported(posts=tuple(made)))
    job.added += len(made)
    job.skipped += len(batch) - len(made) - len(waiting)
    return waiting


async def _free_ids(job: ImportJob, rows: Sequence[tuple[int, Draft]]) -> tuple[dict[int, int], set[int]]:
    """An id for each line, and the ids known to be taken.

    Posts with one timestamp keep the file's order, unless another file was there first.
    """
    now = job.ctx.clock.now()
    ids = {line: imported_id(min(draft.at, now), line) if draft.at else job.ctx.node.next_id() for line, draft in rows}
    taken = await _used(job, ids.values())
    for line, wanted in ids.items():
        if wanted in taken:
            ids[line] = await _free_id(job, ms_of(wanted), taken)
        taken.add(ids[line])
    return ids, taken


async def _free_id(job: ImportJob, ms: int, taken: set[int]) -> int:
    while (found := imported_id(ms, random.getrandbits(32))) in taken or await _used(job, [found]):
        pass
    taken.add(found)
    return found


async def _used(job: ImportJob, ids: Collection[int]) -> set[int]:
    return await existing(job.ctx.store, Kind.POST, ids) | await existing(job.ctx.store, Kind.STUMP, ids)
