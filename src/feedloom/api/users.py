"""Accounts, tokens and sessions."""

from litestar import Router, delete, get, patch, post
from litestar.params import JSONBody
from msgspec import Struct
from msgspec.structs import replace

from feedloom.actions import tokens, users
from feedloom.actions.users import NewUser, UserEdit
from feedloom.api import render, shapes
from feedloom.api.call import CREATES, Call, UserName
from feedloom.model.errors import Invalid
from feedloom.model.views import Totals
from feedloom.reads.users import Account


class Credentials(Struct, forbid_unknown_fields=True):
    handle: str
    password: str


@post("/users", opt=CREATES)
async def create_user(request: Call, data: JSONBody[NewUser]) -> shapes.User:
    """Needs the admin key unless sign-up is open."""
    user = await users.create_user(request.ctx, request.caller, data, request.retry(replace(data, password=None)))
    return render.user(request.ctx, request.viewer, Account(user, Totals(0, 0, 0)))


@get("/users/{user:str}")
async def get_user(request: Call, user: UserName) -> shapes.User:
    return (await request.users([await request.visible_user(user)]))[0]


@patch("/users/{user:str}")
async def edit_user(request: Call, user: UserName, data: JSONBody[UserEdit]) -> shapes.User:
    edited = (await request.own_user(user)).id
    await users.edit_user(request.ctx, request.caller, edited, data)
    return (await request.users([await request.any_user(str(edited))]))[0]


@delete("/users/{user:str}")
async def erase_user(request: Call, user: UserName) -> None:
    """Erases the account and all that it wrote."""
    await users.erase_user(request.ctx, (await request.own_user(user)).id)


@post("/users/{user:str}/suspension", status_code=204)
async def suspend_user(request: Call, user: UserName) -> None:
    """Admin key only."""
    request.caller.require_admin()
    await users.set_suspended(request.ctx, (await request.any_user(user)).id, True)


@delete("/users/{user:str}/suspension")
async def reinstate_user(request: Call, user: UserName) -> None:
    """Admin key only."""
    request.caller.require_admin()
    await users.set_suspended(request.ctx, (await request.any_user(user)).id, False)


@post("/users/{user:str}/tokens", opt=CREATES)
async def issue_token(request: Call, user: UserName) -> shapes.Token:
    """Admin key only."""
    request.caller.require_admin()
    owner = (await request.any_user(user)).id
    return shapes.Token(token=await tokens.issue_token(request.ctx, owner, request.retry(owner)))


@delete("/users/{user:str}/tokens")
async def revoke_tokens(request: Call, user: UserName) -> None:
    """Revokes all of a user's tokens."""
    await tokens.revoke_tokens(request.ctx, (await request.own_user(user)).id)


@post("/sessions", opt=CREATES)
async def sign_in(request: Call, data: JSONBody[Credentials]) -> shapes.Token:
    return shapes.Token(token=await tokens.sign_in(request.ctx, data.handle, data.password, request.retry(data.handle)))


@delete("/sessions")
async def sign_out(request: Call) -> None:
    """Revokes the token that this request carries."""
    if not request.caller.token:
        raise Invalid("the admin key has no session to end", "Authorization")
    await request.ctx.commit(tokens.revocation(request.me.id, request.caller.token))


router = Router(
    "/api/v1",
    tags=["users"],
    route_handlers=[
        *(create_user, get_user, edit_user, erase_user, suspend_user, reinstate_user),
        *(issue_token, revoke_tokens, sign_in, sign_out),
    ],
)
