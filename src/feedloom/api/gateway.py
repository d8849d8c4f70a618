"""The ASGI application: admission first, then the feed directly or any other route through Litestar."""

from typing import Any, cast

from litestar import Litestar
from litestar.types import ASGIApp, ControllerRouterHandler, HTTPScope, Receive, Scope, Send

from feedloom.api import admin, feed, graph, media, posts, search, spec, trends, tweets, users, web
from feedloom.api.admission import GUARDED, admit
from feedloom.api.call import Call
from feedloom.api.cors import allow_origins
from feedloom.api.problems import problem_response
from feedloom.model import limits
from feedloom.model.errors import Invalid
from feedloom.runtime.context import Context

ROUTES: list[ControllerRouterHandler] = [
    users.router,
    graph.router,
    posts.router,
    media.router,
    feed.router,
    search.router,
    trends.router,
    tweets.router,
    admin.router,
    spec.get_spec,
    web.router,
]

_JSON = [(b"content-type", b"application/json")]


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
    async def handle(any_scope: Scope, receive: Receive, send: Send) -> None:
        scope = cast(HTTPScope, any_scope)
        path, query = scope["path"], scope["query_string"]
        state: dict[str, Any] = {"ctx": ctx}
        scope["state"] = state
        try:
            if len(query) > limits.QUERY_BYTES:
                raise Invalid(f"over the limit of {limits.QUERY_BYTES:,} bytes", "query")
            if path.startswith(GUARDED):
                caller = state["caller"] = await admit(ctx, scope)
            if path != feed.PATH or scope["method"] != "GET" or (asked := feed.parse_query(query)) is None:
                return await routes(scope, receive, send)
            status, headers, body = 200, _JSON, await feed.feed_json(ctx, caller.as_user(), asked)
        except Exception as error:
            response = problem_response(None, error)
            status, body = response.status_code or 500, response.content
            headers = [(name.lower().encode(), value.encode()) for name, value in response.headers.items()]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body, "more_body": False})

    return allow_origins(handle, ctx.settings.cors_origins) if ctx.settings.cors_origins else handle
