"""Entries and accounts as JSON. An entry is encoded once, and pages are joined from the pieces."""

from collections.abc import Sequence

from msgspec import UNSET, Raw
from msgspec.json import encode
from msgspec.structs import asdict

from feedloom.api import shapes
from feedloom.model.ids import time_at, time_of
from feedloom.model.media import Attachment
from feedloom.model.records import User
from feedloom.model.views import Card, Entry, Profile, Viewer
from feedloom.reads.posts import marks_on
from feedloom.reads.users import Account
from feedloom.rules.text import entities
from feedloom.runtime.context import Context
from feedloom.runtime.entries import REPOST_BYTES

_ENDINGS = [
    [b',"likedByMe":%b,"repostedByMe":%b}' % (liked, reposted) for reposted in (b"false", b"true")]
    for liked in (b"false", b"true")
]
_UNMARKED = _ENDINGS[False][False]


def link(ctx: Context, name: str) -> str:
    return f"{ctx.settings.cdn_url.rstrip('/')}/{name}"


def media(ctx: Context, file: Attachment) -> shapes.Media:
    return shapes.Media(
        media_id=str(file.id),
        url=link(ctx, file.name),
        content_type=file.content_type,
        alt=file.alt,
        width=file.width,
        height=file.height,
        thumbnail_url=file.thumbnail and link(ctx, file.thumbnail),
    )


def author(ctx: Context, user: User) -> shapes.Author:
    avatar = link(ctx, user.avatar.thumbnail or user.avatar.name) if user.avatar else None
    return shapes.Author(
        user_id=str(user.id), handle=user.handle, name=user.name, avatar_url=avatar, verified=user.verified
    )


def user(ctx: Context, viewer: Viewer, account: Account) -> shapes.User:
    profile, totals = account.profile, account.totals
    return shapes.User(
        **asdict(author(ctx, profile)),
        bio=profile.bio,
        location=profile.location,
        private=profile.private,
        suspended=profile.suspended,
        follower_count=totals.followers,
        following_count=totals.following,
        post_count=totals.posts,
        created_at=time_of(profile.id),
        followed_by_me=profile.id in viewer.following,
        requested_by_me=account.requested,
        muted_by_me=profile.id in viewer.muting,
        blocked_by_me=profile.id in viewer.blocking,
    )


def content(ctx: Context, card: Card) -> shapes.PostContent:
    return shapes.PostContent(
        post_id=str(card.id),
        text=card.text,
        media=[media(ctx, file) for file in card.media],
        created_at=time_of(card.id),
        like_count=card.likes,
        repost_count=card.reposts,
        reply_count=card.replies,
        reply_to=str(card.reply_to) if card.reply_to else UNSET,
        edited_at=time_at(card.edited_at) if card.edited_at else UNSET,
        entities=entities(card.text) or UNSET,
        location=card.location or UNSET,
        data=Raw(card.data) if card.data else UNSET,
        ref=card.ref or UNSET,
    )


async def posts(ctx: Context, viewer: Viewer, entries: Sequence[Entry]) -> bytes:
    """The entries as `shapes.Post`, with commas between them and no brackets around."""
    if not entries:
        return b""
    liked, reposted = await marks_on(ctx, viewer, entries)
    return b",".join(
        [
            unmarked(ctx, entry)[: -len(_UNMARKED)] + _ENDINGS[post in liked][post in reposted]
            if ((post := (entry.original or entry).id) in liked or (reposted and post in reposted))
            else entry.json or unmarked(ctx, entry)
            for entry in entries
        ]
    )


def listing(items: bytes, cursor: object, more_fields: bytes = b"") -> bytes:
    """A list around rendered items. Cursors hold nothing that JSON would escape."""
    following = b"null" if cursor is None else b'"%b"' % str(cursor).encode()
    return b'{"items":[%b],"nextCursor":%b%b}' % (items, following, more_fields)


def unmarked(ctx: Context, entry: Entry) -> bytes:
    """The entry for a viewer who has neither liked nor reposted it."""
    if entry.json:
        return entry.json
    if entry.original and entry.reposter:
        repost = b',"repostedBy":%b,"repostId":"%d"' % (_author_json(ctx, entry.reposter), entry.id)
        whole = unmarked(ctx, entry.original)[: -len(_UNMARKED)] + repost + _UNMARKED
        entry.json = whole if len(whole) <= REPOST_BYTES else b""
        return whole
    fixed = encode(content(ctx, entry.post))[:-1]
    entry.json = b'%b,"author":%b%b' % (fixed, _author_json(ctx, entry.author), _UNMARKED)
    return entry.json


def _author_json(ctx: Context, profile: Profile) -> bytes:
    profile.json = profile.json or encode(author(ctx, profile))
    return profile.json
