"""Every failure as RFC 9457 problem details."""

import re
from http import HTTPStatus
from typing import Any

import structlog
from litestar import Response
from litestar.exceptions import HTTPException, ValidationException
from msgspec import UNSET
from msgspec.json import encode

from feedloom.api import shapes
from feedloom.model import limits
from feedloom.model.errors import Invalid, Problem, TooLarge

MEDIA_TYPE = "application/problem+json"

log = structlog.get_logger()


def problem_response(_: object, error: Exception) -> Response[Any]:
    problem = _as_problem(error)
    body = shapes.Problem(
        type="about:blank",
        title=HTTPStatus(problem.status).phrase,
        status=problem.status,
        detail=str(problem).encode(errors="replace").decode(),
        field=problem.field or UNSET,
    )
    headers = {"Content-Type": MEDIA_TYPE, **(getattr(error, "headers", None) or {})}
    if problem.retry_after:
        headers["Retry-After"] = str(problem.retry_after)
    if problem.status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(encode(body), status_code=problem.status, media_type=MEDIA_TYPE, headers=headers)


def _as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case ValidationException(extra=[{"message": str(message), **where}, *_]):
            message = "expected a JSON object" if message == "'data'" else message
            named = re.search(r"field `(.{1,80})`", message)
            field = named[1] if named else str(where.get("key", "body"))
            return Invalid(message[:200], "body" if field == "data" and not named else field)
        case ValidationException() if missing := re.match(r"Missing required query parameter '(\w+)'", error.detail):
            return Invalid("is missing", missing[1])
        case RecursionError():
            return Invalid("nested too deeply", "body")
        case UnicodeDecodeError():
            return Problem("not UTF-8", "body")
        case HTTPException(status_code=413):
            return TooLarge(f"over the limit of {limits.BODY_BYTES:,} bytes", "body")
        case HTTPException() if error.status_code < 500:
            problem = Problem(error.detail, "body" if error.status_code == 400 else None)
            problem.status = error.status_code
            return problem
    log.error("request failed", exc_info=error)
    problem = Problem("something went wrong on the server; its log has the details")
    problem.status = 500
    return problem
