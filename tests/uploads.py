"""Sample files, and the three steps of an upload."""

import struct
from io import BytesIO

import httpx
from PIL import ExifTags, Image

from tests.site import run

PLACE = b"Secret Cove"


def picture(kind="PNG", size=(40, 30), mode="RGB", **options):
    """Red on the left and blue on the right."""
    image = Image.new("RGB", size, "red")
    image.paste("blue", (size[0] // 2, 0, *size))
    image.convert(mode).save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()


def camera_tags(orientation=1):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    tags[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitude: (48.0, 51.0, 30.0),
        ExifTags.GPS.GPSMapDatum: PLACE.decode(),
    }
    return tags.tobytes()


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def video(width=640, height=360, turned=False, frames=b"frames" * 100):
    """The boxes of an MP4 around bytes that stand for its frames."""
    matrix = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30) if turned else (1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    track = box(b"trak", box(b"tkhd", bytes(40), struct.pack(">9i2I", *matrix, width << 16, height << 16)))
    movie = box(b"moov", track, box(b"udta", box(b"\xa9xyz", PLACE)))
    return box(b"ftyp", b"isom", bytes(4), b"mp41") + movie + box(b"mdat", frames)


def begin(client, content, content_type="image/png", **fields):
    return client.ok("POST", "media", {"contentType": content_type, "size": len(content), **fields})


def send(client, ticket, content):
    method, url, headers = (ticket["upload"][part] for part in ("method", "url", "headers"))
    if httpx.URL(url).netloc == client.site.http.base_url.netloc:
        return run(client.site.http.request(method, url, headers=headers, content=content))
    return httpx.request(method, url, headers=headers, content=content, trust_env=False, timeout=60)


def complete(client, ticket):
    return client.request("POST", f"media/{ticket['mediaId']}/complete")


def try_upload(client, content, content_type="image/png", **fields):
    ticket = begin(client, content, content_type, **fields)
    send(client, ticket, content).raise_for_status()
    return complete(client, ticket)


def upload(client, content=None, content_type="image/png", **fields):
    """The completed Media."""
    response = try_upload(client, content or picture(), content_type, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def stored(site, folder):
    async def names():
        return sorted([name async for name in site.ctx.files.names(folder)])

    return run(names())
