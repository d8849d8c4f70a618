"""Uploads, and the files behind the links that no CDN serves."""

import re
from http import HTTPStatus
from typing import Annotated, Any, Literal

from litestar import Response, Router, post, put, route
from litestar.background_tasks import BackgroundTask
from litestar.exceptions import HTTPException, InternalServerException
from litestar.params import FromQuery, JSONBody, PathParameter
from litestar.response import Stream

from feedloom.actions import media
from feedloom.actions.media import NewMedia
from feedloom.actions.storage import require_files
from feedloom.api import render, shapes
from feedloom.api.call import CREATES, Call
from feedloom.model.errors import Invalid, NotFound
from feedloom.model.media import CACHE_CONTROL, COMPLETED, UPLOADS, type_of

MediaId = Annotated[str, PathParameter(name="mediaId")]

_NAME = re.compile(rf"/({COMPLETED}/[0-9]{{1,19}}/[0-9a-z-]{{1,64}}\.[0-9a-z]{{3,4}})")
_RANGE = re.compile(r"bytes=(?:([0-9]{1,19})-([0-9]{0,19})|-([0-9]{1,19}))")
_FILE_HEADERS = {
    "Accept-Ranges": "bytes",
    "Cache-Control": CACHE_CONTROL,
    "Content-Security-Policy": "default-src 'none'; media-src 'self'",
    "X-Content-Type-Options": "nosniff",
}


class Upload(shapes.Shape):
    method: Literal["PUT"]
    url: str
    headers: dict[str, str]


class UploadTicket(shapes.Shape):
    media_id: str
    upload: Upload


@post("/api/v1/media", opt=CREATES)
async def begin_upload(request: Call, data: JSONBody[NewMedia]) -> UploadTicket:
    """Send the bytes as `upload` says, with no Authorization, and then complete."""
    ctx = request.ctx
    begun = await media.begin_upload(ctx, request.me.id, data, request.retry(data))
    url = ctx.files.upload_url(begun.upload, begun.content_type, begun.size, media.seconds_to_upload(ctx, begun))
    url = url or f"{_origin(request)}/{UPLOADS}/{begun.id}?signature={begun.secret}"
    return UploadTicket(
        media_id=str(begun.id), upload=Upload(method="PUT", url=url, headers={"Content-Type": begun.content_type})
    )


def _origin(request: Call) -> str:
    """As the client wrote it. Anyone can send these headers, but misleads no one else by them."""
    scheme = request.headers.get("x-forwarded-proto", request.url.scheme)
    host = request.headers.get("x-forwarded-host") or request.headers.get("host", request.url.netloc)
    return "://".join(part.partition(",")[0].strip() for part in (scheme, host))


@put(f"/{UPLOADS}/{{mediaId:str}}", status_code=200, request_max_body_size=None, include_in_schema=False)
async def receive_upload(request: Call, media_id: MediaId, signature: FromQuery[str] = "") -> Response[bytes]:
    try:
        await media.receive_upload(request.ctx, media_id, signature, request.stream())
    except InternalServerException:  # Litestar's word for a client that hung up
        raise Invalid("the upload was cut off", "file") from None
    return Response(b"", media_type="text/plain")


@post("/api/v1/media/{mediaId:str}/complete", status_code=200)
async def complete_upload(request: Call, media_id: MediaId) -> shapes.Media:
    """Checks what was uploaded. The mediaId can then go in one post, or become an avatar."""
    return render.media(request.ctx, await media.complete_upload(request.ctx, request.me.id, media_id))


@route(f"/{COMPLETED}/{{name:path}}", http_method=["GET", "HEAD"], include_in_schema=False)
async def get_file(request: Call) -> Response[Any]:
    named = _NAME.fullmatch(request.scope["path"])
    if not named or (size := await request.ctx.files.size(name := named[1])) is None:
        await require_files(request.ctx)
        raise NotFound("no such file")
    headers = {**_FILE_HEADERS, "ETag": f'"{name.rpartition("/")[2]}"'}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(b"", status_code=HTTPStatus.NOT_MODIFIED, headers=headers, media_type=type_of(name))
    if span := _span(request.headers.get("range", ""), size):
        headers["Content-Range"] = f"bytes {span[0]}-{span[-1]}/{size}"
    headers["Content-Length"] = str(len(span) if span else size)
    chunks = request.ctx.files.read(name, span)

    async def close() -> None:
        """Players often hang up half way, and the file would stay open until it is collected."""
        await chunks.aclose()

    return Stream(
        chunks if request.method == "GET" else (),
        status_code=206 if span else 200,
        headers=headers,
        media_type=type_of(name),
        background=BackgroundTask(close),
    )


def _span(header: str, size: int) -> range | None:
    """Anything but one range of bytes is answered with the whole file, as HTTP allows."""
    if not (asked := _RANGE.fullmatch(header)):
        return None
    first, last, tail = asked.groups()
    if span := range(size)[max(0, size - int(tail)) :] if tail else range(size)[int(first) : int(last or size) + 1]:
        return span
    raise HTTPException(f"the file has {size:,} bytes", status_code=416, headers={"Content-Range": f"bytes */{size}"})


router = Router("/", tags=["media"], route_handlers=[begin_upload, receive_upload, complete_upload, get_file])
