"""Lets pages on other origins call the API. It wraps the gateway, which answers some requests without Litestar."""

from collections.abc import Sequence

from litestar.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = [
    (b"access-control-allow-methods", b"GET, POST, PUT, PATCH, DELETE"),
    (b"access-control-allow-headers", b"Authorization, Act-As, Content-Type, Idempotency-Key, Last-Event-ID"),
    (b"access-control-expose-headers", b"Retry-After, X-Request-Id"),
    (b"access-control-max-age", b"600"),
    (b"vary", b"Origin"),
]


def allow_origins(app: ASGIApp, origins: Sequence[str]) -> ASGIApp:
    allowed = {origin.rstrip("/").encode() for origin in origins}

    async def with_cors(scope: Scope, receive: Receive, send: Send) -> None:
        origin = dict(scope["headers"]).get(b"origin")
        if origin is None or not allowed & {origin, b"*"}:
            return await app(scope, receive, send)

        async def send_allowed(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"access-control-allow-origin", origin), *_HEADERS]
            await send(message)

        if scope.get("method") != "OPTIONS":
            return await app(scope, receive, send_allowed)
        await send_allowed({"type": "http.response.start", "status": 204, "headers": []})
        return await send({"type": "http.response.body", "body": b"", "more_body": False})

    return with_cors
