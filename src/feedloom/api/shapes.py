"""The JSON that goes out. Ids are strings, since they do not fit a double."""

from datetime import datetime
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from feedloom.rules.text import Entities


class Shape(Struct, rename="camel", kw_only=True):
    pass


class Author(Shape):
    user_id: str
    handle: str
    name: str
    avatar_url: str | None
    verified: bool


class User(Author):
    bio: str
    location: str
    private: bool
    suspended: bool
    follower_count: int
    following_count: int
    post_count: int
    created_at: datetime
    followed_by_me: bool
    requested_by_me: bool
    muted_by_me: bool
    blocked_by_me: bool


class Media(Shape):
    media_id: str
    url: str
    content_type: str
    alt: str
    width: int
    height: int
    thumbnail_url: str | None


class PostContent(Shape):
    """The part of a post that is the same for every viewer."""

    post_id: str
    text: str
    media: list[Media]
    created_at: datetime
    like_count: int
    repost_count: int
    reply_count: int
    reply_to: str | UnsetType = UNSET
    edited_at: datetime | UnsetType = UNSET
    entities: Entities | UnsetType = UNSET
    location: str | UnsetType = UNSET
    data: Any = UNSET
    ref: str | UnsetType = UNSET


class Explanation(Shape):
    """What each feature added to the score when the scroll was ranked."""

    score: float
    features: dict[str, float]


class Post(PostContent, kw_only=True):
    author: Author
    liked_by_me: bool
    reposted_by_me: bool
    reposted_by: Author | UnsetType = UNSET
    repost_id: str | UnsetType = UNSET
    explain: Explanation | UnsetType = UNSET


class UserList(Shape):
    items: list[User]
    next_cursor: str | None


class PostList(Shape):
    items: list[Post]
    next_cursor: str | None


class Feed(PostList):
    since_cursor: str | UnsetType = UNSET
    partial: bool | UnsetType = UNSET
    ranked: bool | UnsetType = UNSET


class Token(Shape):
    token: str


class Problem(Shape):
    type: str
    title: str
    status: int
    detail: str
    field: str | UnsetType = UNSET
