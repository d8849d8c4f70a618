"""The ASGI application: admission first, then the busiest routes directly and any other through Litestar."""

import secrets
from functools import partial
from itertools import count
from time import perf_counter
from typing import Any, Final

import structlog
from litestar import Litestar
from litestar.types import (
    ASGIApp,
    ControllerRouterHandler,
    HTTPScope,
    Message,
    Receive,
    Send,
)
from litestar.utils import normalize_path

from feedloom.api import (
    admin,
    direct,
    feed,
    graph,
    live,
    media,
    metrics,
    posts,
    search,
    spec,
    trends,
    tweets,
    users,
    web,
)
from feedloom.api.admission import GUARDED, admit
from feedloom.api.call import Call
from feedloom.api.cors import allow_origins
from feedloom.api.problems import problem_response
from feedloom.batching import fall_in
from feedloom.logs import REQUEST_ID
from feedloom.model import limits
from feedloom.model.errors import Invalid
from feedloom.reads.callers import viewer_of
from feedloom.runtime.context import Context

ROUTES: list[ControllerRouterHandler] = [
    users.router,
    graph.router,
    posts.router,
    media.router,
    feed.router,
    live.router,
    search.router,
    trends.router,
    tweets.router,
    admin.router,
    metrics.get_metrics,
    spec.get_spec,
    web.router,
]

SLOW_SECONDS = 1
_START: Final = "http.response.start"
_JSON = [(b"content-type", b"application/json")]

log = structlog.get_logger()


def build_routes() -> Litestar:
    return Litestar(
        ROUTES,
        request_class=Call,
        request_max_body_size=limits.BODY_BYTES,
        exception_handlers={Exception: problem_response},
        openapi_config=spec.CONFIG,
        logging_config=None,
    )


def gateway(ctx: Context, routes: Litestar) -> ASGIApp:
    process, numbers = secrets.token_hex(4).encode(), count()

    async def handle(scope: Any, receive: Receive, send: Send) -> None:
        began = perf_counter()
        REQUEST_ID.set(b"%b-%d" % (process, next(numbers)))
        try:
            _prepare(ctx, scope)
            answer = None
            if scope["path"].startswith(GUARDED):
                caller = scope["state"]["caller"] = await admit(ctx, scope)
                await fall_in()
                if (answer := await direct.answer(ctx, caller, scope, receive)) is None:
                    scope["state"]["viewer"] = await viewer_of(ctx, caller)
            if answer is None:
                return await routes(scope, receive, partial(_send_recorded, ctx, scope, began, send))
            status, body = answer
            headers = _JSON if body else []
        except Exception as error:
            response = problem_response(None, error)
            status, body = response.status_code or 500, response.content
            headers = [(name.lower().encode(), value.encode()) for name, value in response.headers.items()]
        await _send_recorded(ctx, scope, began, send, {"type": _START, "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body, "more_body": False})

    return allow_origins(handle, ctx.settings.cors_origins) if ctx.settings.cors_origins else handle


def _prepare(ctx: Context, scope: HTTPScope) -> None:
    scope["state"] = {"ctx": ctx}
    if "//" in (path := scope["path"]) or path.endswith("/"):  # admission must see the path that the router will
        scope["path"] = normalize_path(path)
    if len(scope["query_string"]) > limits.QUERY_BYTES:
        raise Invalid(f"over the limit of {limits.QUERY_BYTES:,} bytes", "query")


async def _send_recorded(ctx: Context, scope: HTTPScope, began: float, send: Send, message: Message) -> None:
    if message["type"] == _START:
        await fall_in()
        _record(ctx, scope, message["status"], perf_counter() - began)
        message["headers"] = [*message["headers"], (b"x-request-id", REQUEST_ID.get())]
    await send(message)


def _record(ctx: Context, scope: HTTPScope, status: int, seconds: float) -> None:
    """Only the route's template is kept: a path or a query can hold a secret, and would make labels without end."""
    route = f"{scope['method']} {scope['path_template']}" if "path_template" in scope else "unrouted"
    ctx.latencies.add(route, status, seconds)
    if status >= 500 or seconds > SLOW_SECONDS or ctx.settings.access_log == "on":
        log.info("request", route=route, status=status, ms=round(seconds * 1000, 1))
