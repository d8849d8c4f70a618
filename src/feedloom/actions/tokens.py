"""Passwords, and the tokens that they or the admin key earn."""

import asyncio
import hmac
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from feedloom.actions.once import Commit, Retry, create
from feedloom.model.changes import Change, Link, Put, Unlink
from feedloom.model.edges import Relation, Side
from feedloom.model.errors import Forbidden, NotFound, Unauthorized
from feedloom.model.records import Kind, Token
from feedloom.reads.users import look_up_user
from feedloom.rules.tokens import digest_of
from feedloom.rules.validation import check_password
from feedloom.runtime.context import Context
from feedloom.runtime.loading import edge_pages, load_records

_hasher = PasswordHasher()
_hashing = ThreadPoolExecutor(2, "argon2")  # each hash takes 64 MB


async def issue_token(ctx: Context, user: int, retry: Retry | None) -> str:
    def token_for(made: int) -> str:
        """A retry must get the same token although none is stored, so there the secret is derived."""
        key = ctx.settings.admin_key.encode()
        return f"{made}_{hmac.new(key, f'{made} {retry.key}'.encode(), 'sha256').hexdigest() if retry else secret}"

    async def build(made: int) -> Commit:
        token = Token(made, user, digest_of(token_for(made)))
        return [Put.of(Kind.TOKEN, made, token), Link(Relation.TOKEN, user, made, made)], []

    secret = secrets.token_hex(32)
    return token_for(await create(ctx, retry, build))


def revocation(user: int, token: int) -> list[Change]:
    return [Put(Kind.TOKEN, token, None), Unlink(Relation.TOKEN, user, token)]


async def revoke_tokens(ctx: Context, user: int, but: int = 0) -> None:
    async for page in edge_pages(ctx.store, Side.TOKENS, user):
        await ctx.commit([change for _, token in page if token != but for change in revocation(user, token)])


async def sign_in(ctx: Context, handle: str, password: str, retry: Retry | None) -> str:
    profile = None
    with suppress(NotFound):
        profile = await look_up_user(ctx, "@" + handle.removeprefix("@"))
    if not await _matches(await _stored_hash(ctx, profile.id if profile else 0), password) or profile is None:
        raise Unauthorized("wrong handle or password", "password")
    if profile.suspended:
        raise Forbidden("this account is suspended", "handle")
    return await issue_token(ctx, profile.id, retry)


async def password_change(user: int, password: str) -> Put:
    check_password(password)
    hashed = await asyncio.get_running_loop().run_in_executor(_hashing, _hasher.hash, password)
    return Put.of(Kind.PASSWORD, user, hashed)


async def check_current_password(ctx: Context, user: int, password: str) -> None:
    if (stored := await _stored_hash(ctx, user)) and not await _matches(stored, password):
        raise Forbidden("changing a password takes the current one", "currentPassword")


async def has_password(ctx: Context, user: int, password: str | None) -> bool:
    stored = await _stored_hash(ctx, user)
    return stored is None if password is None else await _matches(stored, password)


async def _stored_hash(ctx: Context, user: int) -> str | None:
    return (await load_records(ctx.store, Kind.PASSWORD, str, [user]))[0]


async def _matches(stored: str | None, password: str) -> bool:
    """Takes as long without a hash as with one."""
    try:
        await asyncio.get_running_loop().run_in_executor(_hashing, lambda: _hasher.verify(stored or _decoy(), password))
    except VerificationError:
        return False
    return True


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_hex())
