"""Health, status and self-checks."""

from typing import Literal

from litestar import Router, get

from feedloom.api.call import Call, UserName
from feedloom.api.shapes import Shape
from feedloom.consumers import FEED_GROUPS, GROUPS
from feedloom.model.records import Kind
from feedloom.reads.metrics import own_report
from feedloom.reads.verify import differences


class Health(Shape):
    status: Literal["ok"]


class Instance(Shape):
    sign_up: Literal["open", "closed"]
    max_post_length: int


class CacheUse(Shape):
    hits: int
    misses: int


class Status(Shape):
    """`backlog` and `lagSeconds` are the installation's. The rest are this process's totals since it started."""

    backlog: int
    lag_seconds: float
    reads: int
    posts: int
    deliveries: int
    rebuilds: int
    partial_pages: int
    ranked_pages: int
    rank_fallbacks: int
    pages_logged: int
    timelines_shed: int
    dead_letters: int
    caches: dict[str, CacheUse]


class Verdict(Shape):
    differences: list[str]


@get("/healthz")
async def check_health() -> Health:
    """The process is up."""
    return Health(status="ok")


@get("/readyz")
async def check_readiness(request: Call) -> Health:
    """The store answers. It is the only back end that feeds cannot do without."""
    await request.ctx.store.records(Kind.META, ["installation"])
    return Health(status="ok")


@get("/api/v1/instance")
async def get_instance(request: Call) -> Instance:
    """What a client needs to know before anyone signs in."""
    return Instance(sign_up=request.ctx.settings.sign_up, max_post_length=request.ctx.settings.max_post_length)


@get("/api/v1/admin/status")
async def get_status(request: Call) -> Status:
    """Admin key only. `backlog` is 0 only when every consumer has applied every event."""
    request.caller.require_admin()
    ctx = request.ctx
    backlog, report = await ctx.log.backlog(GROUPS), own_report(ctx)
    return Status(
        backlog=backlog.count,
        lag_seconds=backlog.lag_seconds(ctx.clock.now()),
        caches={name: CacheUse(hits=hits, misses=misses) for name, (hits, misses) in report.caches.items()},
        **report.totals,
    )


@get("/api/v1/admin/verify/{user:str}")
async def verify_user(request: Call, user: UserName) -> Verdict:
    """Admin key only. Compares the feed and the counts that this process serves with the store."""
    request.caller.require_admin()
    return Verdict(differences=await differences(request.ctx, (await request.any_user(user)).id, FEED_GROUPS))


router = Router(
    "/", tags=["operation"], route_handlers=[check_health, check_readiness, get_instance, get_status, verify_user]
)
