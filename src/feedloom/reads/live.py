"""The home feed as it grows. It reads authors' own lists, never timelines, so it does not wait for fan-out."""

from collections import deque
from collections.abc import AsyncIterator, Collection

from feedloom.model.errors import Unauthorized
from feedloom.model.ids import MAX_ID, id_at
from feedloom.model.views import Entry, Viewer, Window
from feedloom.ports.store import COMMIT_MS
from feedloom.reads.sources import Supply
from feedloom.rules.cursors import REMEMBERED, Poll
from feedloom.rules.visibility import belongs_in_feed
from feedloom.runtime.context import Context
from feedloom.runtime.listeners import Listener

STEP = 50
MOST_SEEN = 1_000  # reached when the horizon stands still; a look at the store then settles them


class LiveFeed:
    """One stream's place: every entry up to `settled` has been dealt with, and above it those in `seen`."""

    __slots__ = ("_ctx", "_listener", "_seen", "_sent", "_settled")

    def __init__(self, ctx: Context, listener: Listener) -> None:
        self._ctx, self._listener = ctx, listener
        self._settled = 0
        self._seen: set[int] = set()
        self._sent: deque[int] = deque(maxlen=REMEMBERED)  # posts, which a repost must not bring again

    @property
    def cursor(self) -> Poll:
        return Poll(self._settled, self._settled, list(self._seen))

    async def start(self, since: Poll | None) -> None:
        """With no cursor, what has been committed by now counts as seen."""
        if since:
            self._settled, self._seen = since.settled, set(since.shown)
            return
        self._listener.lost = False
        self._settled = after = self._committed()
        more = True
        while more:
            ids, more = await self._newer(None, after)
            self._seen.update(ids)
            after = ids[-1] if ids else after

    async def news(self) -> AsyncIterator[list[tuple[Entry, Poll]]]:
        """What has come since the last call, oldest first and a step at a time, each with the cursor after it.

        The last step is empty, and leaves `cursor` as far on as it can be.
        """
        listener = self._listener
        authors, listener.authors = listener.authors, set()
        lost, listener.lost = listener.lost or len(self._seen) > MOST_SEEN, False
        complete = self._committed() if lost else self._ctx.listeners.horizon
        before, listener.viewer = listener.viewer, await self._viewer()
        if listener.viewer is not before:  # news of a new follow's posts may have passed this stream by
            authors |= listener.viewer.following - before.following
        after, more = self._settled, lost or bool(authors)
        while more:
            ids, more = await self._newer(None if lost else authors, after)
            entries = await self._ctx.memo.entries.many([each for each in ids if each not in self._seen])
            viewer = await self._viewer()  # after the posts, so that none is newer than the right to see it
            step = []
            for entry in entries:
                self._seen.add(entry.id)
                if entry.post.id not in self._sent and belongs_in_feed(viewer, entry):
                    self._sent.append(entry.post.id)
                    self._settle(min(entry.id, complete))
                    step.append((entry, self.cursor))
            after = ids[-1] if ids else after
            self._settle(min(after, complete))
            yield step
        self._settle(complete)
        yield []

    async def _newer(self, authors: Collection[int] | None, after: int) -> tuple[list[int], bool]:
        """From these authors' cached windows, or with none named from the store, for all that the viewer follows."""
        ctx, viewer = self._ctx, self._listener.viewer
        if authors:
            only = list(authors)
            return await Supply(viewer, await ctx.memo.authored.many(only), only).newer(ctx, after, STEP)
        async with ctx.listeners.reread_slots:
            return await Supply(viewer, [Window((), MAX_ID)]).newer(ctx, after, STEP)

    async def _viewer(self) -> Viewer:
        memo, user, token = self._ctx.memo, self._listener.viewer.id, self._listener.token
        profile = await memo.profiles.one(user)
        if profile is None or profile.suspended or (token and await memo.tokens.one(token) is None):
            raise Unauthorized("the token is revoked, or the account is closed", "Authorization")
        return await memo.viewers.one(user)

    def _committed(self) -> int:
        """A read of the store that starts now finds every post with a lower id."""
        return id_at(self._ctx.clock.now() - COMMIT_MS)

    def _settle(self, settled: int) -> None:
        if settled > self._settled:
            self._settled, self._seen = settled, {each for each in self._seen if each > settled}


async def relay_news(ctx: Context) -> None:
    if ctx.listeners:
        horizon = ctx.horizon
        await ctx.cache.sync()
        ctx.listeners.tell(ctx.clock.now(), horizon)
