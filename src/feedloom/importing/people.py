"""Importing users, follows and likes."""

from collections import Counter
from collections.abc import Sequence

from msgspec.json import encode

from feedloom.actions.users import registration
from feedloom.importing import fields
from feedloom.importing.fields import Fields
from feedloom.importing.job import ImportJob
from feedloom.model.changes import Change, Link, Put
from feedloom.model.edges import Side
from feedloom.model.errors import Invalid
from feedloom.model.events import Imported
from feedloom.model.records import Kind, User
from feedloom.rules.validation import check_user
from feedloom.runtime.loading import blocked_either_way, load_records

MOST_BLOCKS = 1_000_000


def parse_user(row: Fields) -> User:
    handle = fields.handle(row, "handle")
    name, bio, location = (fields.text(row, each).strip() for each in ("name", "bio", "location"))
    user = User(0, handle, name or handle, bio, location, fields.flag(row, "verified"), fields.flag(row, "private"))
    check_user(user)
    return user


async def add_users(job: ImportJob, batch: Sequence[tuple[int, User]]) -> None:
    """Fills in users that other files only named. Anyone else who exists is left alone."""
    users = {user.handle.lower(): user for _, user in reversed(batch)}
    ids = await load_records(job.ctx.store, Kind.HANDLE, int, list(users))
    stored = await load_records(job.ctx.store, Kind.USER, User, [each or 0 for each in ids])
    changes: list[Change] = []
    added = []
    for user, old in reversed(list(zip(users.values(), stored, strict=True))):
        if old is None or old.placeholder:
            user.id, user.suspended = (old.id, old.suspended) if old else (job.ctx.node.next_id(), False)
            changes += [Put(Kind.USER, user.id, encode(user), expect=encode(old))] if old else registration(user)
            added.append(user.id)
    await job.ctx.commit_past_caches(changes, Imported(users=tuple(added)))
    job.added += len(added)
    job.skipped += len(batch) - len(added)


def parse_follow(row: Fields) -> tuple[str, str]:
    return fields.handle(row, "follower"), fields.handle(row, "followee")


async def add_follows(job: ImportJob, batch: Sequence[tuple[int, tuple[str, str]]]) -> None:
    """A follow that a block forbids is skipped."""
    users = await job.users(handle for _, pair in batch for handle in pair)
    pairs = [(users[follower], users[followee]) for _, (follower, followee) in batch]
    followers = list({follower for follower, _ in pairs})
    store = job.ctx.store
    blocks = [
        edge for side in (Side.BLOCKING, Side.BLOCKERS) for edge in await store.edges(side, followers, MOST_BLOCKS)
    ]
    suspects = {user for _, user in blocks}
    allowed = [
        (one, other)
        for one, other in pairs
        if one != other and not (other in suspects and await blocked_either_way(store, one, other))
    ]
    gained = Counter(followee for _, followee in allowed)
    (had,) = await store.counts([Side.FOLLOWERS], list(gained))
    threshold = job.ctx.settings.celebrity_threshold
    famous = tuple(user for (user, new), old in zip(gained.items(), had, strict=True) if old + new > threshold)
    await _link(job, Side.FOLLOWING, allowed, Imported(followed=famous))
    job.skipped += len(pairs) - len(allowed)


def parse_like(row: Fields) -> tuple[str, str]:
    return fields.handle(row, "user"), fields.ref(row, "post", required=True)


async def add_likes(job: ImportJob, batch: Sequence[tuple[int, tuple[str, str]]]) -> None:
    """A like of a post that was deleted since is skipped."""
    posts = await job.posts(ref for _, (_, ref) in batch)
    cards = await job.originals(posts.values())
    likes = [(handle, cards[posts[ref]].id) for _, (handle, ref) in batch if posts.get(ref) in cards]
    users = await job.users(handle for handle, _ in likes)
    await _link(job, Side.LIKERS, [(users[handle], post) for handle, post in likes], Imported())
    for line, (_, ref) in batch:
        if ref not in posts:
            job.fail(line, Invalid(f"no imported post has the ref {ref[:80]!r}", "post"))
        elif posts[ref] not in cards:
            job.skipped += 1


async def _link(job: ImportJob, side: Side, pairs: Sequence[tuple[int, int]], event: Imported) -> None:
    """The store skips edges that exist, so the new ones are found by counting before and after."""
    nodes = list({pair[side.incoming] for pair in pairs})
    (before,) = await job.ctx.store.counts([side], nodes)
    await job.ctx.commit_past_caches([Link(side.relation, *pair, job.ctx.node.next_id()) for pair in pairs], event)
    (after,) = await job.ctx.store.counts([side], nodes)
    added = min(max(sum(after) - sum(before), 0), len(pairs))
    job.added += added
    job.skipped += len(pairs) - added
