"""A request as routes see it, and the parameters that they share."""

from collections.abc import Sequence
from typing import Annotated, Any, cast

from litestar import Request, Response
from litestar.params import PathParameter, QueryParameter
from msgspec.json import encode

from feedloom.actions.once import Retry
from feedloom.api import render, shapes
from feedloom.batching import fall_in
from feedloom.model import limits
from feedloom.model.errors import Forbidden, NotFound
from feedloom.model.ids import parse_id
from feedloom.model.records import User
from feedloom.model.views import Entry, Profile, Viewer
from feedloom.reads.callers import Caller
from feedloom.reads.paging import Page
from feedloom.reads.users import accounts_of, look_up_user, no_such_user
from feedloom.rules.tokens import digest_of
from feedloom.rules.validation import check_length
from feedloom.rules.visibility import sees_profile
from feedloom.runtime.context import Context

UserName = Annotated[str, PathParameter(description="A userId, @handle or me")]
Me = Annotated[str, PathParameter(description="me")]
PostId = Annotated[str, PathParameter(name="postId")]
Limit = Annotated[int, QueryParameter(ge=1, le=limits.PAGE_SIZE)]
Cursor = Annotated[str | None, QueryParameter(description="The nextCursor of the page before")]
LIMIT = limits.DEFAULT_PAGE_SIZE
CREATES = {"creates": True}  # marks, for the OpenAPI spec, a route that takes an Idempotency-Key


class Call(Request[Any, Any, Any]):
    """The gateway has identified the caller already."""

    __slots__ = ()

    @property
    def ctx(self) -> Context:
        return cast(Context, self.scope["state"]["ctx"])

    @property
    def caller(self) -> Caller:
        return cast(Caller, self.scope["state"]["caller"])

    @property
    def viewer(self) -> Viewer:
        return cast(Viewer, self.scope["state"]["viewer"])

    @property
    def me(self) -> Viewer:
        self.caller.as_user()
        return self.viewer

    async def any_user(self, name: str) -> Profile:
        """Whoever the name stands for. Only for acts that tell the caller nothing about them."""
        return await look_up_user(self.ctx, str(self.me.id) if name == "me" else name)

    async def visible_user(self, name: str) -> Profile:
        profile = await self.any_user(name)
        if sees_profile(self.viewer, profile) or self.caller.operator:
            return profile
        raise no_such_user()

    async def own_user(self, name: str) -> Profile:
        """The caller's own account, or with the admin key anyone's."""
        profile = await self.visible_user(name)
        if profile.id != self.viewer.id and not self.caller.operator:
            raise Forbidden("this is someone else's account", "user")
        return profile

    async def oneself(self, name: str) -> Viewer:
        """For routes under /users/me. The router cannot tell that literal from a parameter, so they take any name."""
        if (await self.visible_user(name)).id != self.me.id:
            raise Forbidden("this is someone else's account; write me", "user")
        return self.me

    def retry(self, *asked: object) -> Retry | None:
        """The Idempotency-Key, which belongs to the caller, with what was asked under it."""
        if not (key := dict(self.scope["headers"]).get(b"idempotency-key", b"").decode("latin-1")):
            return None
        check_length(key, limits.KEY_LENGTH, "Idempotency-Key")
        caller = self.caller
        owner = caller.profile.id if caller.profile else "admin" if caller.admin else "anyone"
        return Retry(
            f"{owner}:{digest_of(key)}", digest_of(encode([self.scope["path"], *asked], order="sorted").decode())
        )

    async def post_reply(self, entry: Entry) -> Response[Any]:
        return json_response(await render.posts(self.ctx, self.viewer, [entry]))

    async def post_list(self, page: Page[Entry]) -> Response[Any]:
        await fall_in()
        items = await render.posts(self.ctx, self.viewer, page.items)
        return json_response(render.listing(items, page.position if page.more else None))

    async def users(self, profiles: Sequence[User]) -> list[shapes.User]:
        viewer = self.viewer
        return [render.user(self.ctx, viewer, each) for each in await accounts_of(self.ctx, viewer, profiles)]

    async def user_list(self, page: Page[Profile]) -> shapes.UserList:
        return shapes.UserList(
            items=await self.users(page.items), next_cursor=str(page.position) if page.more else None
        )


def json_response(body: bytes) -> Response[Any]:
    return Response(body, media_type="application/json")


def post_number(text: str) -> int:
    if post := parse_id(text):
        return post
    raise NotFound("no such post", "postId")
