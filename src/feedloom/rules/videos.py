"""An MP4 as it is published: checked and measured, with its metadata blanked. The video itself is not decoded."""

import struct
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from feedloom.model.errors import Invalid
from feedloom.rules.pictures import Cleaned, check_pixels

MOST_BOXES = 100_000

_CONTAINERS = {b"moov", b"trak"}
_METADATA = {b"udta", b"meta", b"uuid"}  # where cameras and editors write the place


class _Box(Struct, frozen=True):
    kind: bytes
    start: int
    body: int
    end: int


def clean_video(content: bytearray) -> Cleaned:
    """Metadata turns, in place, into padding of the same length, so that every offset still holds."""
    try:
        boxes = list(islice(_boxes(content, 0, len(content)), MOST_BOXES + 1))
        width, height = max((_shown_size(content, box) for box in boxes if box.kind == b"tkhd"), default=(0, 0))
    except (struct.error, ValueError, RecursionError):
        raise _not_a_video() from None
    is_mp4 = content[4:8] == b"ftyp" and content[8:12] != b"qt  "
    if not (is_mp4 and width and height and len(boxes) <= MOST_BOXES and any(box.kind == b"mdat" for box in boxes)):
        raise _not_a_video()
    check_pixels(width * height)
    for box in boxes:
        if box.kind in _METADATA:
            content[box.start + 4 : box.start + 8] = b"free"
            content[box.body : box.end] = bytes(box.end - box.body)
    return Cleaned(bytes(content), width, height)


def _boxes(content: bytearray, start: int, end: int) -> Iterator[_Box]:
    while start < end:
        size, kind = struct.unpack_from(">I4s", content, start)
        body = start + 8
        if size == 1:
            (size,), body = struct.unpack_from(">Q", content, body), body + 8
        box = _Box(kind, start, body, start + size if size else end)
        if not body <= box.end <= end:
            raise ValueError("a box overruns its parent")
        yield box
        if kind in _CONTAINERS:
            yield from _boxes(content, body, box.end)
        start = box.end


def _shown_size(content: bytearray, header: _Box) -> tuple[int, int]:
    """A track's header ends with a matrix, which starts with 0 for a quarter turn, and a size in 16.16 fixed point."""
    upright, width, height = struct.unpack(">i32xHxxHxx", content[header.body : header.end][-44:])
    return (width, height) if upright else (height, width)


def _not_a_video() -> Invalid:
    return Invalid("the bytes are not a whole MP4 video", "file")
