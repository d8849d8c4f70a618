"""Who may come in, and how often."""

from contextlib import suppress
from ipaddress import ip_address

from litestar.types import HTTPScope

from feedloom.model import limits
from feedloom.model.errors import TooMany, Unauthorized, Unavailable
from feedloom.reads.callers import ANONYMOUS, Caller, identify
from feedloom.runtime.context import Context

GUARDED = ("/api/", "/v1/", "/metrics")
SIGNING_IN = {("POST", "/api/v1/users"), ("POST", "/api/v1/sessions")}
OPEN = {*SIGNING_IN, ("GET", "/api/v1/instance")}


async def admit(ctx: Context, scope: HTTPScope) -> Caller:
    """Identify the caller of a guarded route and count the request against their limit."""
    await ctx.cache.sync()
    headers = dict(scope["headers"])
    route = scope["method"], scope["path"]
    scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if secret and scheme.lower() == "bearer":
        act_as = headers.get(b"act-as")
        caller = await identify(ctx, secret.strip(), None if act_as is None else act_as.decode("latin-1"))
    elif route in OPEN:
        caller = ANONYMOUS
    else:
        raise Unauthorized("send 'Bearer' and a user's token or the admin key", "Authorization")

    if ctx.settings.rate_limits == "on" and not caller.admin:
        if route in SIGNING_IN or (caller.profile and route[0] == "PATCH" and route[1].startswith("/api/v1/users/")):
            await _count(ctx, "sign-ins", _address(ctx, scope), limits.SIGN_INS_PER_MINUTE)
        elif caller.profile and route[0] in ("GET", "HEAD"):
            await _count(ctx, "reads", caller.profile.id, limits.READS_PER_MINUTE)
        elif caller.profile:
            await _count(ctx, "writes", caller.profile.id, limits.WRITES_PER_MINUTE)
    return caller


async def _count(ctx: Context, kind: str, who: object, most: int) -> None:
    """While the cache is down nothing is counted: feeds matter more than limits."""
    minute, second = divmod(ctx.clock.now() // 1000, 60)
    with suppress(Unavailable):
        if await ctx.cache.tally(f"{kind}:{who}:{minute}", 60) > most:
            raise TooMany(f"over the limit of {most:,} {kind} a minute", retry_after=60 - second)


def _address(ctx: Context, scope: HTTPScope) -> str:
    """The nearest hop that is not a trusted proxy. An IPv6 client owns a whole /64."""
    forwarded = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for").decode("latin-1")
    found = "unknown"
    with suppress(ValueError):
        for hop in [scope["client"][0] if scope["client"] else "", *reversed(forwarded.split(","))]:
            address = ip_address(hop.strip())
            address = getattr(address, "ipv4_mapped", None) or address
            found = address.packed[:8].hex()
            if not any(address in network for network in ctx.settings.trusted_proxies):
                break
    return found
