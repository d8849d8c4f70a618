"""Who is asking."""

from hmac import compare_digest

from msgspec import Struct

from feedloom.model.errors import Forbidden, Invalid, Unauthorized
from feedloom.model.views import STRANGER, Profile, Viewer
from feedloom.reads.users import look_up_user
from feedloom.rules.tokens import digest_of, token_id
from feedloom.runtime.context import Context


class Caller(Struct, frozen=True, gc=False):
    admin: bool
    profile: Profile | None
    token: int = 0

    @property
    def operator(self) -> bool:
        """The admin key, acting for no one."""
        return self.admin and self.profile is None

    def as_user(self) -> Profile:
        if self.profile is None:
            raise Invalid("this route acts for a user: send a user's token, or name one beside the admin key", "Act-As")
        return self.profile

    def require_admin(self) -> None:
        if not self.admin:
            raise Forbidden("this needs the admin key", "Authorization")


ANONYMOUS = Caller(False, None)


async def identify(ctx: Context, secret: str, act_as: str | None) -> Caller:
    if compare_digest(secret.encode(), ctx.settings.admin_key.encode()):
        if act_as is None:
            return Caller(True, None)
        admin, number, profile = True, 0, await look_up_user(ctx, act_as, "Act-As")
    else:
        token = await ctx.memo.tokens.one(number) if (number := token_id(secret)) else None
        found = await ctx.memo.profiles.one(token.user) if token and token.digest == digest_of(secret) else None
        if found is None:
            raise Unauthorized("the token is unknown or revoked", "Authorization")
        if act_as is not None:
            raise Forbidden("only the admin key can act for someone", "Act-As")
        admin, profile = False, found
    if profile.suspended:
        raise Forbidden("this account is suspended", "Act-As" if admin else "Authorization")
    return Caller(admin, profile, number)


async def viewer_of(ctx: Context, caller: Caller) -> Viewer:
    """The admin key sees posts as a stranger does, unless it acts for someone."""
    return await ctx.memo.viewers.one(caller.profile.id) if caller.profile else STRANGER
