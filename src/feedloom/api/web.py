"""The web client and the API's page: a fixed set of files, under a policy that lets them load nothing else."""

from functools import cache
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from litestar import Response, Router, route
from litestar.params import PathParameter

from feedloom.api.call import Call
from feedloom.model.errors import NotFound

CLIENT = Path(__file__).parents[1] / "web"

_SWAGGER = Path(str(distribution("swagger-ui-py").locate_file("swagger_ui/static")))
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_ASSETS = {
    **{f"/{file.relative_to(CLIENT)}": file for file in CLIENT.rglob("*") if file.suffix in (".css", ".js", ".svg")},
    **{f"/{name}": _SWAGGER / name for name in ("swagger-ui.css", "swagger-ui-bundle.js")},
}

_BASE = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_CODE = f"{_BASE}; script-src 'self'; style-src 'self'"
DOCS_POLICY = f"{_CODE}; connect-src 'self'; img-src 'self' data:"


def client_policy(media: str, uploads: str) -> str:
    """With Trusted Types required and none allowed, the browser itself refuses to turn any string into markup."""
    shown = f"'self' blob: {_origin(media)}".strip()
    connected = f"'self' {_origin(uploads)}".strip()
    return (
        f"{_CODE}; img-src {shown}; media-src {shown}; connect-src {connected}; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return parts.netloc and f"{parts.scheme}://{parts.netloc}".removeprefix("://")


@cache
def _read(file: Path) -> tuple[bytes, str]:
    content = file.read_bytes()
    return content, f'"{sha256(content).hexdigest()[:32]}"'


def _serve(request: Call, file: Path, policy: str) -> Response[bytes]:
    """Browsers check back each time, so an upgrade never leaves them with a mix of old and new modules."""
    content, tag = _read(file)
    headers = {
        "ETag": tag,
        "Cache-Control": "no-cache",
        "Content-Security-Policy": policy,
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    if tag in request.headers.get("if-none-match", ""):
        return Response(b"", status_code=304, headers=headers)
    return Response(content, media_type=_TYPES[file.suffix], headers=headers)


@route("/", http_method=["GET", "HEAD"])
async def get_client(request: Call) -> Response[bytes]:
    policy = client_policy(request.ctx.settings.cdn_url, request.ctx.files.upload_origin)
    return _serve(request, CLIENT / "index.html", policy)


@route("/web/{name:path}", http_method=["GET", "HEAD"])
async def get_asset(request: Call, name: Annotated[str, PathParameter()]) -> Response[bytes]:
    if name not in _ASSETS:
        raise NotFound("no such file")
    return _serve(request, _ASSETS[name], _BASE)


router = Router("/", route_handlers=[get_client, get_asset], include_in_schema=False)
