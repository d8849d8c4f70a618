from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, ImageSequence
from PIL.PngImagePlugin import PngInfo

from feedloom.model import limits
from feedloom.model.errors import Invalid
from feedloom.rules.pictures import clean_picture
from feedloom.rules.videos import clean_video
from tests.uploads import PLACE, box, camera_tags, picture, video

KINDS = ["JPEG", "PNG", "WEBP", "GIF"]


def clean(content, kind):
    return clean_video(bytearray(content)) if kind == "MP4" else clean_picture(content, f"image/{kind.lower()}")


def opened(content):
    return Image.open(BytesIO(content))


def looks(image):
    """The size, and the rough colour of each quarter."""
    quarters = image.convert("RGBA").resize((2, 2), Image.Resampling.NEAREST)
    return image.size, [level > 127 for level in quarters.tobytes()]


def animation(kind, **options):
    """A square that moves over a clear ground."""
    frames = [Image.new("RGBA", (40, 40)) for _ in range(3)]
    for frame, (x, y) in zip(frames, [(0, 0), (20, 0), (20, 20)], strict=True):
        frame.paste("red", (x, y, x + 20, y + 20))
    options |= {"disposal": 2} if kind == "GIF" else {}
    frames[0].save(buffer := BytesIO(), kind, append_images=frames[1:], duration=[50, 100, 200], loop=2, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_every_orientation_is_turned_upright(kind):
    for orientation in range(1, 9):
        content = picture(kind, exif=camera_tags(orientation))
        cleaned, upright = clean(content, kind), ImageOps.exif_transpose(opened(content))
        assert looks(opened(cleaned.content)) == looks(opened(cleaned.thumbnail)) == looks(upright)
        assert (cleaned.width, cleaned.height) == ((30, 40) if orientation > 4 else (40, 30))
        assert not opened(cleaned.content).getexif()


@pytest.mark.parametrize("kind", KINDS)
def test_no_metadata_survives(kind):
    (text := PngInfo()).add_text("Location", PLACE.decode())
    content = picture(kind, exif=camera_tags(), xmp=PLACE, comment=PLACE, pnginfo=text)
    assert PLACE in content
    cleaned = clean(content + PLACE, kind)
    assert PLACE not in cleaned.content + cleaned.thumbnail


def test_a_cameras_second_frame_is_dropped():
    content = picture("MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))], exif=camera_tags())
    assert opened(clean(content, "JPEG").content).format == "JPEG"


@pytest.mark.parametrize(
    ("kind", "mode"), [("JPEG", "CMYK"), ("JPEG", "L"), ("PNG", "P"), ("PNG", "1"), ("PNG", "LA"), ("GIF", "P")]
)
def test_every_colour_mode_keeps_its_look(kind, mode):
    cleaned = clean(content := picture(kind, mode=mode), kind)
    assert looks(opened(cleaned.content)) == looks(opened(content))
    assert opened(cleaned.thumbnail).size == (40, 30)


def test_deep_greys_and_colour_profiles_are_kept():
    Image.new("I;16", (8, 8), 0x4000).save(deep := BytesIO(), "PNG")
    assert opened(clean(deep.getvalue(), "PNG").thumbnail).getpixel((0, 0)) == pytest.approx((64, 64, 64), abs=3)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    cleaned = clean(picture("JPEG", icc_profile=profile), "JPEG")
    assert opened(cleaned.content).info["icc_profile"] == opened(cleaned.thumbnail).info["icc_profile"] == profile


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_an_animation_keeps_its_frames_and_timing_and_nothing_else(kind):
    def played(content):
        frames = ImageSequence.Iterator(image := opened(content))
        return image.info["loop"], [
            (looks(frame.convert("RGBA").getchannel("A")), frame.info["duration"]) for frame in frames
        ]

    content = animation(kind, save_all=True, exif=camera_tags(), comment=PLACE)
    cleaned = clean(content, kind).content
    assert played(cleaned) == played(content)
    assert len(played(cleaned)[1]) == 3
    assert (PLACE in content, PLACE in cleaned) == (True, False)


@pytest.mark.parametrize(("limit", "most", "cause"), [("PIXELS", 2 * 40 * 40, "pixels"), ("FRAMES", 2, "frames")])
def test_limits_count_all_frames(monkeypatch, limit, most, cause):
    monkeypatch.setattr(limits, limit, most)
    with pytest.raises(Invalid, match=cause):
        clean(animation("GIF", save_all=True), "GIF")


def test_a_video_is_measured_as_shown_and_loses_its_place():
    content = video(turned=True)
    cleaned = clean(content, "MP4")
    assert (cleaned.width, cleaned.height, PLACE in cleaned.content) == (360, 640, False)
    assert cleaned.content.index(b"mdat") == content.index(b"mdat")
    assert cleaned.content.partition(b"mdat")[2] == content.partition(b"mdat")[2]


def test_what_is_no_whole_video_is_refused():
    nested = b""
    for _ in range(2_000):
        nested = box(b"moov", nested)
    for content in picture(), video()[:-1], video(0, 0), video(9_000, 9_000), video() + nested:
        with pytest.raises(Invalid):
            clean(content, "MP4")


@given(st.sampled_from([*KINDS, "MP4"]), st.integers(0, 400), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_is_refused_or_comes_out_whole(kind, place, damage, cut):
    content = video() if kind == "MP4" else picture(kind)
    with suppress(Invalid):
        cleaned = clean(content[:place] + damage + (b"" if cut else content[place + len(damage) :]), kind)
        again = clean(cleaned.content, kind) if kind == "MP4" else opened(cleaned.content).copy()
        assert (again.width, again.height) == (cleaned.width, cleaned.height)
