"""A picture as it is published: checked, upright, with nothing kept but its pixels and colours."""

from io import BytesIO
from typing import Any

from msgspec import Struct
from PIL import Image, ImageOps, ImageSequence

from feedloom.model import limits
from feedloom.model.errors import Invalid, Problem

THUMBNAIL_BOX = 720, 720

_QUALITY: dict[str, dict[str, Any]] = {"JPEG": {"quality": 88}, "WEBP": {"quality": 88, "method": 2}}


class Cleaned(Struct, frozen=True):
    content: bytes
    width: int
    height: int
    thumbnail: bytes = b""


def check_pixels(pixels: int) -> None:
    if pixels > limits.PIXELS:
        raise Invalid(f"{pixels:,} pixels is over the limit of {limits.PIXELS:,}", "file")


def clean_picture(content: bytes, content_type: str) -> Cleaned:
    """Only the decoder of the declared type sees the bytes, and no pixel is decoded before the size has passed."""
    kind = content_type.removeprefix("image/").upper()
    try:
        with Image.open(BytesIO(content), formats=[kind]) as picture:
            check_pixels(picture.width * picture.height)
            # The further frames of a JPEG are a camera's previews and depth maps.
            moving = kind != "JPEG" and getattr(picture, "is_animated", False)
            frames, timing = _animation(picture) if moving else ([_bare(picture)], {})
            first = frames[0]
            cleaned = _encode(first, kind, append_images=frames[1:], **timing, **_QUALITY.get(kind, {}))
            width, height = first.size
            return Cleaned(cleaned, width, height, _thumbnail(first))
    except Problem:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Invalid(f"over the limit of {limits.PIXELS:,} pixels", "file") from None
    except Exception:  # decoders report damage in many ways
        raise Invalid(f"the bytes are not a whole {kind} picture", "file") from None


def _animation(picture: Image.Image) -> tuple[list[Image.Image], dict[str, Any]]:
    frames: list[Image.Image] = []
    durations, pixels = [], 0
    options = {"loop": picture.info["loop"]} if "loop" in picture.info else {}
    for frame in ImageSequence.Iterator(picture):
        check_pixels(pixels := pixels + frame.width * frame.height)
        if len(frames) == limits.FRAMES:
            raise Invalid(f"over the limit of {limits.FRAMES:,} frames", "file")
        frames.append(_bare(frame.convert("RGBA")))
        durations.append(frame.info.get("duration", 0))
    if picture.format == "GIF" and any(frame.getchannel("A").getextrema()[0] == 0 for frame in frames):
        options["disposal"] = 2  # or each frame would show through the gaps of the next
    return frames, {"save_all": True, "duration": durations, **options}


def _bare(picture: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(picture, in_place=True)
    picture.info = {key: picture.info[key] for key in ("icc_profile", "transparency") if key in picture.info}
    return picture


def _thumbnail(picture: Image.Image) -> bytes:
    profile = picture.info.get("icc_profile") if picture.mode in ("RGB", "RGBA", "P") else None
    if picture.mode == "I;16":
        picture = picture.point(lambda level: level / 256)
    if picture.mode != (mode := "RGBA" if picture.has_transparency_data else "RGB"):
        picture = picture.convert(mode)
    picture.thumbnail(THUMBNAIL_BOX)
    picture.info = {"icc_profile": profile}
    return _encode(picture, "WEBP", quality=80, method=2)


def _encode(picture: Image.Image, kind: str, **options: Any) -> bytes:
    picture.save(buffer := BytesIO(), kind, icc_profile=picture.info.get("icc_profile"), **options)
    return buffer.getvalue()
