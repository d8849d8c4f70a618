"""An upload's life: begun, sent, completed, used once, and removed."""

import asyncio
import secrets
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from hmac import compare_digest

from anyio import BrokenWorkerProcess, to_process
from msgspec import Struct
from msgspec.json import decode, encode
from msgspec.structs import replace

from feedloom.actions.once import Commit, Retry, create, revise
from feedloom.actions.storage import require_files
from feedloom.model import limits
from feedloom.model.changes import Change, Link, Outdated, Put, Unlink
from feedloom.model.edges import REGISTRY, Relation
from feedloom.model.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge, Unavailable
from feedloom.model.events import MediaRemoved
from feedloom.model.ids import ms_of, parse_id
from feedloom.model.media import EXTENSIONS, MP4, Attachment, Media
from feedloom.model.records import Kind
from feedloom.ports.files import in_one_chunk
from feedloom.rules.pictures import Cleaned, clean_picture
from feedloom.rules.validation import check_length
from feedloom.rules.videos import clean_video
from feedloom.runtime.context import Context

CLEANING_SECONDS = 60


class NewMedia(Struct, rename="camel", forbid_unknown_fields=True):
    content_type: str
    size: int
    alt: str | None = None


async def begin_upload(ctx: Context, owner: int, new: NewMedia, retry: Retry | None) -> Media:
    if new.content_type not in EXTENSIONS:
        raise Invalid(f"must be one of {', '.join(EXTENSIONS)}", "contentType")
    most = limits.VIDEO_BYTES if new.content_type == MP4 else limits.PICTURE_BYTES
    if not 0 < new.size <= most:
        raise Invalid(f"{new.content_type} is limited to between 1 and {most:,} bytes", "size")
    check_length(new.alt or "", limits.ALT_LENGTH, "alt")
    await require_files(ctx, adding=True)

    async def build(made: int) -> Commit:
        media = Media(made, owner, secrets.token_hex(16), new.content_type, new.size, new.alt or "")
        unused = [Link(Relation.UNUSED, source, made, made) for source in (REGISTRY, owner)]
        return [Put.of(Kind.MEDIA, made, media), *unused], []

    return (await _find(ctx, str(await create(ctx, retry, build)), owner))[0]


def seconds_to_upload(ctx: Context, media: Media) -> int:
    return limits.UPLOAD_SECONDS - max(0, ctx.clock.now() - ms_of(media.id)) // 1000


async def receive_upload(ctx: Context, media_id: str, secret: str, chunks: AsyncIterable[bytes]) -> None:
    """Does for a folder what S3 does with a signed URL."""
    media, _ = await _find(ctx, media_id, None)
    if not compare_digest(secret.encode(), media.secret.encode()):
        raise _no_such_media("mediaId")
    if media.file:
        raise Conflict("this upload is completed, and cannot be replaced", "mediaId")
    if (seconds := seconds_to_upload(ctx, media)) <= 0:
        raise Forbidden("this upload URL has expired; ask for a new one", "signature")
    await require_files(ctx)
    try:
        async with asyncio.timeout(seconds + limits.UPLOAD_SECONDS):
            await ctx.files.write(media.upload, _exactly(media.size, chunks))
    except TimeoutError:
        raise Invalid("the bytes came too slowly", "file") from None


async def complete_upload(ctx: Context, owner: int, media_id: str) -> Attachment:
    """What is published is a copy under a new name, which no upload URL can reach."""
    media, stored = await _find(ctx, media_id, owner)
    if media.file:
        return media.file
    await require_files(ctx)
    try:
        file = await _publish(ctx, media)
    except NotFound:  # a repeat of this request may have finished, and taken the upload away
        if done := (await _find(ctx, media_id, owner))[0].file:
            return done
        raise Conflict("nothing has been uploaded yet", "mediaId") from None
    try:
        await ctx.commit([Put(Kind.MEDIA, media.id, encode(replace(media, file=file)), stored)])
    except Outdated:
        await ctx.files.delete([name for name in (file.name, file.thumbnail) if name])
        return await complete_upload(ctx, owner, media_id)
    with suppress(Unavailable):  # the sweep finds it later
        await ctx.files.delete([media.upload])
    return file


async def _publish(ctx: Context, media: Media) -> Attachment:
    """A slot is held for as long as the file is in memory."""
    async with ctx.cleaning_slots.held():
        content = bytearray()
        async for chunk in _exactly(media.size, ctx.files.read(media.upload)):
            content += chunk
        cleaned = await _clean(content, media.content_type)
        file = Attachment(media.id, secrets.token_hex(16), media.content_type, cleaned.width, cleaned.height, media.alt)
        for name, part in (file.name, cleaned.content), (file.thumbnail, cleaned.thumbnail):
            if name:
                await ctx.files.write(name, in_one_chunk(part))
        return file


async def _clean(content: bytearray, content_type: str) -> Cleaned:
    """Pictures go to another process: some decoders hold the interpreter's lock, and any may crash or hang."""
    if content_type == MP4:
        return await asyncio.to_thread(clean_video, content)
    try:
        async with asyncio.timeout(CLEANING_SECONDS):
            return await to_process.run_sync(clean_picture, bytes(content), content_type, cancellable=True)
    except (BrokenWorkerProcess, TimeoutError):
        raise Unavailable("the picture's decoder stopped, or ran out of time") from None


async def _exactly(size: int, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    seen = 0
    async for chunk in chunks:
        if (seen := seen + len(chunk)) > size:
            raise TooLarge(f"more than the {size:,} bytes that were declared", "size")
        yield chunk
    if seen < size:
        raise Invalid(f"{seen:,} bytes came, and {size:,} were declared", "size")


async def attach(
    ctx: Context, owner: int, media_ids: Sequence[str], field: str
) -> tuple[tuple[Attachment, ...], list[Change]]:
    """The files, and the changes that take them into use. Commit those within `used_once`."""
    if len(media_ids) > limits.MEDIA_PER_POST:
        raise Invalid(f"a post holds at most {limits.MEDIA_PER_POST} files", field)
    files: list[Attachment] = []
    changes: list[Change] = []
    for media_id in media_ids:
        media, stored = await _find(ctx, media_id, owner, field)
        if media.file is None:
            raise Invalid(f"upload {media.id} has not been completed", field)
        if media.file in files:
            raise Invalid(f"{media.id} is listed twice", field)
        files.append(media.file)
        # A used file fails only at the commit, so that the repeat of a request can still find its first result.
        changes.append(Put(Kind.MEDIA, media.id, encode(replace(media, used=True)), None if media.used else stored))
        changes += _no_longer_unused(media)
    return tuple(files), changes


async def attach_avatar(ctx: Context, owner: int, media_id: str | None) -> tuple[Attachment | None, list[Change]]:
    if media_id is None:
        return None, []
    (file,), changes = await attach(ctx, owner, [media_id], "avatarMediaId")
    if file.content_type == MP4:
        raise Invalid("an avatar is a picture, not a video", "avatarMediaId")
    return file, changes


@contextmanager
def used_once(field: str) -> Iterator[None]:
    try:
        yield
    except Outdated as outdated:
        if outdated.put.kind != Kind.MEDIA:
            raise
        raise Conflict(f"{outdated.put.key} is in use already; upload the file again", field) from None


def removal(*files: Attachment | None) -> Commit:
    """Goes in the commit that lets go of the files. A consumer then deletes their bytes."""
    ids = [file.id for file in files if file]
    return [Put(Kind.MEDIA, each, None) for each in ids], [MediaRemoved(each) for each in ids]


async def discard_unused(ctx: Context, media_id: int) -> None:
    def change(old: Media) -> tuple[Media | None, Commit]:
        return (old, ([], [])) if old.used else (None, (_no_longer_unused(old), [MediaRemoved(old.id)]))

    with suppress(NotFound):
        await revise(ctx, Kind.MEDIA, Media, media_id, change)


def _no_longer_unused(media: Media) -> list[Change]:
    return [Unlink(Relation.UNUSED, source, media.id) for source in (REGISTRY, media.owner)]


async def _find(ctx: Context, media_id: str, owner: int | None, field: str = "mediaId") -> tuple[Media, bytes]:
    """The record, also as it is stored. Someone else's is as good as missing."""
    (stored,) = await ctx.store.records(Kind.MEDIA, [parse_id(media_id) or 0])
    if stored and owner in (None, (media := decode(stored, type=Media)).owner):
        return media, stored
    raise _no_such_media(field)


def _no_such_media(field: str) -> NotFound:
    return NotFound("no such upload of yours", field)
