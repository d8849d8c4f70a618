"""Keeps the search index in step with the store."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from feedloom.actions.search import settle_index
from feedloom.model.events import (
    Event,
    Imported,
    PostDeleted,
    PostEdited,
    PostPublished,
    SearchDue,
    UserChanged,
    UserErased,
)
from feedloom.model.records import Kind, Post, User
from feedloom.model.search import Collection, Document
from feedloom.rules.documents import post_document, user_document
from feedloom.runtime.context import Consumer, Context
from feedloom.runtime.loading import load_records

WRITE = 4_000  # documents in one write to the index
SLICE = 100  # documents made between two turns of the event loop


async def index(ctx: Context, events: list[Event]) -> None:
    if not await settle_index(ctx):
        return await ctx.publish(*events)  # the index has moved since these were taken
    posts: set[int] = set()
    users: set[int] = set()
    for event in events:
        match event:
            case PostPublished(repost_of=0) | PostEdited() | PostDeleted():
                posts.add(event.post)
            case UserChanged() | UserErased():
                users.add(event.user)
            case Imported() | SearchDue():
                posts.update(event.posts)
                users.update(event.users)
    await _write(ctx, "users", sorted(users))
    await _write(ctx, "posts", sorted(posts, reverse=True))
    for event in events:
        if isinstance(event, SearchDue) and event.everything:
            async for step in _rebuild_steps(ctx, event.born):
                await ctx.publish(step)
        elif isinstance(event, SearchDue) and event.sweep_before:
            await ctx.search.sweep("users", event.sweep_before)
            await ctx.search.sweep("posts", event.sweep_before)
    return None


async def _write(ctx: Context, collection: Collection, ids: Sequence[int]) -> None:
    for start in range(0, len(ids), WRITE):
        read_at, part = ctx.clock.now(), ids[start : start + WRITE]
        documents: list[Document] = []
        for at in range(0, len(part), SLICE):
            documents += await _documents(ctx, collection, part[at : at + SLICE])
            await asyncio.sleep(0)
        gone = set(part).difference(document.id for document in documents)
        await ctx.search.write(collection, documents, list(gone), read_at)


async def _documents(ctx: Context, collection: Collection, ids: Sequence[int]) -> list[Document]:
    if collection == "users":
        users = await load_records(ctx.store, Kind.USER, User, ids)
        return [user_document(user.id, user.handle, user.name) for user in users if user]
    posts = await load_records(ctx.store, Kind.POST, Post, ids)
    return [post_document(post.id, post.author, post.text) for post in posts if post and not post.repost_of]


async def rebuild_search(ctx: Context) -> None:
    """Done here, unless a server holds the embedded index. Then its consumer is asked, and waited for."""
    await settle_index(ctx, insist=True)
    if not ctx.search.can_write():
        await ctx.publish(asked := SearchDue(everything=True))
        while not ctx.search.can_write():
            backlog = await ctx.log.backlog([SEARCH.group])
            if not backlog.count or (backlog.oldest or 0) > asked.born:
                return
            await asyncio.sleep(0.2)
    async for step in _rebuild_steps(ctx):
        await index(ctx, [step])


async def _rebuild_steps(ctx: Context, born: int = 0) -> AsyncIterator[SearchDue]:
    """Any order will do: if the sweep overtakes a batch, that batch puts back what the sweep took."""
    started = ctx.clock.now()
    async for users in ctx.store.scan_records(Kind.USER):
        yield SearchDue(users=tuple(int(each.key) for each in users), born=born)
    async for posts in ctx.store.scan_records(Kind.POST):
        yield SearchDue(posts=tuple(int(each.key) for each in posts), born=born)
    yield SearchDue(sweep_before=started, born=born)


SEARCH = Consumer(
    "search",
    (PostPublished, PostEdited, PostDeleted, UserChanged, UserErased, Imported, SearchDue),
    index,
    batch=2_000,
    pause=0.3,  # a commit costs the same however little it holds
    runs_here=lambda ctx: ctx.search_is_here and ctx.search.can_write(),
)
