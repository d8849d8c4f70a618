"""Accounts: made, edited, suspended and erased."""

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from feedloom.actions.media import attach_avatar, removal, used_once
from feedloom.actions.once import Commit, Retry, create, revise
from feedloom.actions.tokens import check_current_password, has_password, password_change, revoke_tokens
from feedloom.model.changes import Change, Outdated, Put
from feedloom.model.errors import Conflict, Forbidden, Invalid
from feedloom.model.events import UserChanged, UserErased
from feedloom.model.records import Kind, User
from feedloom.reads.callers import Caller
from feedloom.rules.validation import check_user
from feedloom.runtime.context import Context


class NewUser(Struct, rename="camel", forbid_unknown_fields=True):
    handle: str
    name: str | None = None
    bio: str | None = None
    password: str | None = None
    private: bool = False
    location: str | None = None
    verified: bool = False


class UserEdit(Struct, rename="camel", forbid_unknown_fields=True):
    handle: str | UnsetType = UNSET
    name: str | UnsetType = UNSET
    bio: str | UnsetType = UNSET
    location: str | UnsetType = UNSET
    private: bool | UnsetType = UNSET
    verified: bool | UnsetType = UNSET
    password: str | UnsetType = UNSET
    current_password: str | UnsetType = UNSET
    avatar_media_id: str | UnsetType | None = UNSET


def registration(user: User) -> list[Change]:
    return [Put.claim(Kind.HANDLE, user.handle.lower(), user.id), Put.of(Kind.USER, user.id, user)]


async def create_user(ctx: Context, caller: Caller, new: NewUser, retry: Retry | None) -> User:
    if not caller.admin and ctx.settings.sign_up != "open":
        raise Forbidden("sign-up is closed; accounts are made with the admin key", "Authorization")
    if new.verified:
        _check_may_verify(caller)
    user = User(0, new.handle, new.name or new.handle, new.bio or "", new.location or "", new.verified, new.private)
    check_user(user)

    async def build(made: int) -> Commit:
        user.id = made
        password = [] if new.password is None else [await password_change(made, new.password)]
        return [*registration(user), *password], [UserChanged(made)]

    try:
        made = await create(ctx, retry, build)
    except Outdated:
        raise _taken(user.handle) from None
    # A receipt leaves the password out, since its digest is a quick one.
    if made != user.id and not await has_password(ctx, made, new.password):
        raise Invalid("this key was used for a different request", "Idempotency-Key")
    return replace(user, id=made)


async def edit_user(ctx: Context, caller: Caller, user: int, edit: UserEdit) -> None:
    """A new password ends the user's other sessions."""
    if edit.verified is not UNSET:
        _check_may_verify(caller)
    names = ("handle", "name", "bio", "location", "private", "verified")
    fields = {name: value for name in names if (value := getattr(edit, name)) is not UNSET}
    use: list[Change] = []
    if edit.avatar_media_id is not UNSET:
        fields["avatar"], use = await attach_avatar(ctx, user, edit.avatar_media_id)
    password: list[Change] = []
    if edit.password is not UNSET:
        if not caller.admin:
            await check_current_password(ctx, user, edit.current_password or "")
        password.append(await password_change(user, edit.password))

    def change(old: User) -> tuple[User, Commit]:
        new = replace(old, placeholder=False, **fields)
        new.name = new.name or new.handle
        check_user(new)
        was, becomes = old.handle.lower(), new.handle.lower()
        renaming = [Put.claim(Kind.HANDLE, becomes, user), Put(Kind.HANDLE, was, None)] if was != becomes else []
        if new.avatar == old.avatar:
            return new, ([*renaming, *password], [UserChanged(user)])
        files, removed = removal(old.avatar)
        return new, ([*renaming, *password, *use, *files], [UserChanged(user), *removed])

    try:
        with used_once("avatarMediaId"):
            await revise(ctx, Kind.USER, User, user, change)
    except Outdated:
        raise _taken(fields["handle"]) from None
    if password:
        await revoke_tokens(ctx, user, but=caller.token)


async def set_suspended(ctx: Context, user: int, suspended: bool) -> None:
    await revise(ctx, Kind.USER, User, user, lambda old: (replace(old, suspended=suspended), ([], [UserChanged(user)])))


async def erase_user(ctx: Context, user: int) -> None:
    """All that the account wrote is hidden from this commit on; the tidying consumer then removes it."""

    def change(old: User) -> tuple[None, Commit]:
        files, removed = removal(old.avatar)
        credentials = [Put(Kind.HANDLE, old.handle.lower(), None), Put(Kind.PASSWORD, user, None)]
        return None, ([*credentials, *files], [UserErased(user), *removed])

    await revise(ctx, Kind.USER, User, user, change)


def _check_may_verify(caller: Caller) -> None:
    if not caller.admin:
        raise Forbidden("only the admin key can set this", "verified")


def _taken(handle: str) -> Conflict:
    return Conflict(f"@{handle} is taken", "handle")
