"""Publishing, editing, deleting, liking and reposting."""

from contextlib import suppress

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from feedloom.actions.media import attach, removal, used_once
from feedloom.actions.once import Commit, Retry, create, revise
from feedloom.model import limits
from feedloom.model.changes import Change, Link, Outdated, Put, Unlink
from feedloom.model.edges import Relation
from feedloom.model.errors import Forbidden, Invalid, NotFound
from feedloom.model.events import Liked, PostDeleted, PostEdited, PostPublished, Unliked
from feedloom.model.ids import parse_id
from feedloom.model.records import Kind, Post, Stump
from feedloom.model.views import Card, Profile, Viewer
from feedloom.reads.posts import find_post
from feedloom.rules.validation import check_length, check_text, data_as_text
from feedloom.runtime.context import Context
from feedloom.runtime.loading import load_records


class NewPost(Struct, rename="camel", forbid_unknown_fields=True):
    text: str = ""
    reply_to: str | None = None
    location: str | None = None
    data: object = None
    media_ids: list[str] | None = None


class PostEdit(Struct, rename="camel", forbid_unknown_fields=True):
    text: str | UnsetType = UNSET
    data: object = UNSET


def insertion(post: Post) -> list[Change]:
    """The rows of a new post. Only one of two racing reposts of the same post can be committed."""
    changes: list[Change] = [Put.of(Kind.POST, post.id, post), Link(Relation.AUTHORED, post.author, post.id, post.id)]
    if post.reply_to:
        changes.append(Link(Relation.REPLY, post.reply_to, post.id, post.id))
    if post.repost_of:
        changes.append(Put.claim(Kind.REPOST, repost_key(post.author, post.repost_of), post.id))
        changes.append(Link(Relation.REPOST, post.author, post.repost_of, post.id))
    return changes


def repost_key(user: int, post: int) -> str:
    return f"{user}:{post}"


async def publish_post(ctx: Context, author: Profile, new: NewPost, retry: Retry | None) -> Card:
    """Returns the post as it first stood, also to a retry that comes after an edit or a delete."""
    check_text(new.text, ctx.settings.max_post_length, may_be_empty=bool(new.media_ids))
    check_length(new.location or "", limits.LOCATION_LENGTH, "location")
    if (parent := 0 if new.reply_to is None else parse_id(new.reply_to)) is None:
        raise Invalid("not a postId", "replyTo")
    post = Post(0, author.id, new.text, parent, location=new.location or author.location, data=data_as_text(new.data))

    async def build(made: int) -> Commit:
        post.id = made
        if new.reply_to is not None:
            viewer = await ctx.memo.viewers.one(author.id)
            answered = (await find_post(ctx, viewer, parent, "replyTo")).post
            post.reply_to, post.reply_to_author = answered.id, answered.author
        post.media, uses = await attach(ctx, author.id, new.media_ids or (), "mediaIds")
        return [*insertion(post), *uses], [PostPublished(author.id, made, reply_to=post.reply_to)]

    with used_once("mediaIds"):
        post.id = await create(ctx, retry, build)
    if retry and (parent or new.media_ids) and (first := await ctx.memo.cards.one(post.id)):
        post.media, post.reply_to = first.media, first.reply_to
    ctx.stats.posts += 1
    return Card.of(post)


async def edit_post(ctx: Context, viewer: Viewer, post: int, edit: PostEdit) -> None:
    entry = await find_post(ctx, viewer, post)
    if entry.reposter or entry.author.id != viewer.id:
        raise Forbidden("only its author can edit a post", "postId")

    def change(old: Post) -> tuple[Post, Commit]:
        text = old.text if edit.text is UNSET else edit.text
        data = old.data if edit.data is UNSET else data_as_text(edit.data)
        if (text, data) == (old.text, old.data):
            return old, ([], [])
        if text != old.text:
            check_text(text, ctx.settings.max_post_length, may_be_empty=bool(old.media))
        return replace(old, text=text, data=data, edited_at=ctx.clock.now()), ([], [PostEdited(old.author, post)])

    await revise(ctx, Kind.POST, Post, post, change)


async def delete_post(ctx: Context, viewer: Viewer, post: int, moderating: bool) -> None:
    owned = await ctx.memo.cards.one(post) or (await load_records(ctx.store, Kind.STUMP, Stump, [post]))[0]
    if owned is None or not (moderating or owned.author == viewer.id):
        await find_post(ctx, viewer, post)
        raise Forbidden("only its author can delete a post", "postId")
    await remove_post(ctx, post)


async def remove_post(ctx: Context, post: int) -> None:
    """Its likes and reposts are left to the tidying consumer."""

    def change(old: Post) -> tuple[None, Commit]:
        changes: list[Change] = [Unlink(Relation.AUTHORED, old.author, post)]
        if old.reply_to:
            changes.append(Unlink(Relation.REPLY, old.reply_to, post))
        if old.repost_of:
            changes.append(Put(Kind.REPOST, repost_key(old.author, old.repost_of), None))
            changes.append(Unlink(Relation.REPOST, old.author, old.repost_of))
        else:
            changes.append(Put.of(Kind.STUMP, post, Stump(post, old.author, old.reply_to)))
        files, removed = removal(*old.media)
        return None, ([*changes, *files], [PostDeleted(old.author, post), *removed])

    with suppress(NotFound):
        await revise(ctx, Kind.POST, Post, post, change)


async def like_post(ctx: Context, viewer: Viewer, post: int) -> None:
    post = (await find_post(ctx, viewer, post)).post.id
    await ctx.commit([Link(Relation.LIKE, viewer.id, post, ctx.node.next_id())], Liked(viewer.id, post))


async def unlike_post(ctx: Context, viewer: Viewer, post: int) -> None:
    post = await _original(ctx, post)
    await ctx.commit([Unlink(Relation.LIKE, viewer.id, post)], Unliked(viewer.id, post))


async def repost_post(ctx: Context, viewer: Viewer, post: int) -> None:
    entry = await find_post(ctx, viewer, post)
    if entry.author.private:
        raise Forbidden("a private account's posts cannot be reposted", "postId")
    repost = Post(ctx.node.next_id(), viewer.id, repost_of=entry.post.id)
    with suppress(Outdated):
        await ctx.commit(insertion(repost), PostPublished(viewer.id, repost.id, repost_of=repost.repost_of))


async def undo_repost(ctx: Context, viewer: Viewer, post: int) -> None:
    key = repost_key(viewer.id, await _original(ctx, post))
    if repost := (await load_records(ctx.store, Kind.REPOST, int, [key]))[0]:
        await remove_post(ctx, repost)


async def _original(ctx: Context, post: int) -> int:
    """Undoing needs no sight of the post, which may have been hidden since."""
    card = await ctx.memo.cards.one(post)
    return card.repost_of if card and card.repost_of else post
