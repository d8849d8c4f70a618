"""Routes for clients written to the tweet-style shape. They only translate."""

from collections.abc import Sequence
from datetime import datetime

from litestar import Router, get, post
from litestar.params import JSONBody
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from feedloom.actions.posts import NewPost
from feedloom.api import render
from feedloom.api.call import CREATES, LIMIT, Call, Cursor, Limit
from feedloom.api.feed import FeedQuery, latest_page
from feedloom.api.posts import publish
from feedloom.model.errors import Problem
from feedloom.model.ids import time_of
from feedloom.model.views import Entry
from feedloom.runtime.context import Context

_FIELDS = {"text": "content", "replyTo": "reply_to", "mediaIds": "media_ids"}


class NewTweet(Struct, forbid_unknown_fields=True):
    content: str = ""
    media_ids: list[str] | None = None
    reply_to: str | None = None


class Metrics(Struct):
    likes: int
    retweets: int
    replies: int


class TweetAuthor(Struct):
    id: str
    name: str
    handle: str


class TweetMedia(Struct):
    id: str
    url: str


class Tweet(Struct):
    id: str
    author_id: str
    author: TweetAuthor
    content: str
    media: list[TweetMedia]
    created_at: datetime
    metrics: Metrics


class TweetList(Struct):
    tweets: list[Tweet]
    next_cursor: str | None
    has_more: bool
    partial: bool | UnsetType = UNSET


def tweet(ctx: Context, entry: Entry) -> Tweet:
    card, author = entry.post, TweetAuthor(str(entry.author.id), entry.author.name, f"@{entry.author.handle}")
    metrics = Metrics(card.likes, card.reposts, card.replies)
    media = [TweetMedia(str(file.id), render.link(ctx, file.name)) for file in card.media]
    return Tweet(str(card.id), author.id, author, card.text, media, time_of(card.id), metrics)


def tweet_list(ctx: Context, entries: Sequence[Entry], cursor: object) -> TweetList:
    return TweetList(
        [tweet(ctx, entry) for entry in entries], None if cursor is None else str(cursor), cursor is not None
    )


@post("/tweets", opt=CREATES)
async def publish_tweet(request: Call, data: JSONBody[NewTweet]) -> Tweet:
    try:
        return tweet(
            request.ctx, await publish(request, NewPost(data.content, data.reply_to, media_ids=data.media_ids))
        )
    except Problem as problem:
        problem.field = _FIELDS.get(problem.field or "", problem.field)
        raise


@get("/timeline/home")
async def home_timeline(request: Call, cursor: Cursor = None, limit: Limit = LIMIT) -> TweetList:
    page = await latest_page(request.ctx, request.me, FeedQuery(cursor, limit))
    return replace(tweet_list(request.ctx, page.entries, page.next), partial=page.partial or UNSET)


router = Router("/v1", tags=["tweet-style"], route_handlers=[publish_tweet, home_timeline])
