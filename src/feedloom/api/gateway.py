"""The ASGI application: admission first, then the feed directly or any other route through Litestar."""

import secrets
from collections.abc import Awaitable, Iterable
from itertools import count
from time import perf_counter
from typing import Any, cast

import structlog
from litestar import Litestar
from litestar.types import (
    ASGIApp,
    ControllerRouterHandler,
    HTTPResponseStartEvent,
    HTTPScope,
    Message,
    Receive,
    Scope,
    Send,
)
from litestar.utils import normalize_path

from feedloom.api import admin, feed, graph, live, media, metrics, posts, search, spec, trends, tweets, users, web
from feedloom.api.admission import GUARDED, admit
from feedloom.api.call import Call
from feedloom.api.cors import allow_origins
from feedloom.api.problems import problem_response
from feedloom.logs import REQUEST_ID
from feedloom.model import limits
from feedloom.model.errors import Invalid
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

    async def handle(any_scope: Scope, receive: Receive, send: Send) -> None:
        began, scope = perf_counter(), cast(HTTPScope, any_scope)
        REQUEST_ID.set(request_id := b"%b-%d" % (process, next(numbers)))

        def answering(status: int, headers: Iterable[tuple[bytes, bytes]]) -> HTTPResponseStartEvent:
            _record(ctx, scope, status, perf_counter() - began)
            return {
                "type": "http.response.start",
                "status": status,
                "headers": [*headers, (b"x-request-id", request_id)],
            }

        def send_recorded(message: Message) -> Awaitable[None]:
            return send(
                answering(message["status"], message["headers"])
                if message["type"] == "http.response.start"
                else message
            )

        try:
            if (body := await _enter(ctx, scope)) is None:
                return await routes(scope, receive, send_recorded)
            await send(answering(200, _JSON))
        except Exception as error:
            response = problem_response(None, error)
            headers = [(name.lower().encode(), value.encode()) for name, value in response.headers.items()]
            body = response.content
            await send(answering(response.status_code or 500, headers))
        return await send({"type": "http.response.body", "body": body, "more_body": False})

    return allow_origins(handle, ctx.settings.cors_origins) if ctx.settings.cors_origins else handle


async def _enter(ctx: Context, scope: HTTPScope) -> bytes | None:
    """Admit a request, and if it is for the feed, answer it."""
    path, query = scope["path"], scope["query_string"]
    if "//" in path or path.endswith("/"):  # admission must see the path that the router will
        path = scope["path"] = normalize_path(path)
    state = scope["state"] = cast(dict[str, Any], {"ctx": ctx})
    if len(query) > limits.QUERY_BYTES:
        raise Invalid(f"over the limit of {limits.QUERY_BYTES:,} bytes", "query")
    if path.startswith(GUARDED):
        caller = state["caller"] = await admit(ctx, scope)
        if path == feed.PATH and scope["method"] == "GET" and (asked := feed.parse_query(query)):
            scope["path_template"] = path
            return await feed.feed_json(ctx, caller.as_user(), asked)
    return None


def _record(ctx: Context, scope: HTTPScope, status: int, seconds: float) -> None:
    """Only the route's template is kept: a path or a query can hold a secret, and would make labels without end."""
    route = f"{scope['method']} {scope['path_template']}" if "path_template" in scope else "unrouted"
    ctx.latencies.add(route, status, seconds)
    if status >= 500 or seconds > SLOW_SECONDS or ctx.settings.access_log == "on":
        log.info("request", route=route, status=status, ms=round(seconds * 1000, 1))
