"""The demo's pictures, drawn from random numbers so that the package ships no image files."""

import io
import math
from collections.abc import Callable
from functools import partial
from itertools import product
from random import Random

import numpy as np
from PIL import Image, ImageChops, ImageColor, ImageDraw, ImageFilter

# Pillow draws hard edges, so everything is drawn at twice its final size.
W, H = 1920, 1080


def scene(name: str, random: Random) -> bytes:
    return _jpeg(_SCENES[name](random))


def scene_avatar(name: str, random: Random) -> bytes:
    return _jpeg(_SCENES[name](random).crop((W - H, 0, W, H)).reduce(3))


def portrait(random: Random) -> bytes:
    hue = random.randrange(360)
    image = Image.new("RGB", (320, 320), f"hsl({hue}, 65%, 83%)")
    draw = ImageDraw.Draw(image)
    skin = random.choice(["#f3cfb0", "#e5b48c", "#cd9466", "#a96f47", "#8a5636"])
    hair = random.choice(["#241c1c", "#241c1c", "#4a2f22", "#8a4a24", "#cfcbd0"])
    long, bun, curls, short = (88, 56, 232, 270), (130, 26, 190, 90), (74, 40, 246, 196), (96, 58, 224, 180)
    draw.rounded_rectangle(random.choice([long, bun, curls, short]), 80, hair)
    draw.ellipse((44, 236, 276, 420), f"hsl({(hue + 150) % 360}, 42%, 42%)")
    draw.rounded_rectangle((138, 190, 182, 262), 22, skin)
    draw.ellipse((102, 78, 218, 220), skin)
    draw.chord((98, 62, 222, 190), random.randint(165, 200), random.randint(335, 365), hair)
    glasses = random.random() < 0.3
    for x in (137, 183):
        draw.circle((x, 154), 6, "#241c1c")
        if glasses:
            draw.circle((x, 154), 21, outline="#241c1c", width=4)
    draw.arc((140, 164, 180, 198), 30, 150, "#5c2a22", 5)
    return _jpeg(image)


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.reduce(2).save(file, "JPEG", quality=88)
    return file.getvalue()


def _gradient(*colours: str, height: int = H) -> Image.Image:
    stops = Image.fromarray(np.array([[ImageColor.getrgb(colour)] for colour in colours], np.uint8))
    return stops.resize((1, height), Image.Resampling.BICUBIC).resize((W, height), Image.Resampling.NEAREST)


def _mix(one: str, other: str, share: float) -> tuple[int, ...]:
    return tuple(round(a + (b - a) * share) for a, b in zip(*map(ImageColor.getrgb, (one, other)), strict=True))


def _wander(random: Random, octaves: int) -> list[float]:
    """A height between about -1 and 1 for each column. More octaves make it rougher."""
    x = np.linspace(0, 2 * math.pi, W)
    waves = (np.sin(x * 2**n * random.uniform(1, 1.7) + random.uniform(0, 7)) / 2.1**n for n in range(octaves))
    return [float(height) for height in 0.6 * sum(waves, np.zeros(W))]


def _ridges(image: Image.Image, random: Random, far: str, near: str, top: float, layers: int, octaves: int) -> None:
    for layer in range(layers):
        base = H * (top + (0.98 - top) * layer / layers)
        outline = [(x, base + height * H * 0.09) for x, height in enumerate(_wander(random, octaves))][::3]
        ImageDraw.Draw(image).polygon([*outline, (W, base), (W, H), (0, H)], _mix(far, near, layer / (layers - 1)))


def _sun(image: Image.Image, x: float, y: float) -> None:
    draw = ImageDraw.Draw(image, "RGBA")
    for radius in range(420, 90, -30):
        draw.circle((x, y), radius, (255, 240, 205, 9))
    draw.circle((x, y), 84, "#fff6df")


def _hills(sky: tuple[str, ...], far: str, near: str, octaves: int, random: Random) -> Image.Image:
    image = _gradient(*sky)
    _sun(image, W * random.uniform(0.2, 0.8), H * 0.27)
    _ridges(image, random, far, near, 0.42, 5, octaves)
    return image


def _forest(random: Random) -> Image.Image:
    image = _hills(("#a9d6dc", "#f4f0d2", "#f4f0d2"), "#b3cfb4", "#2d6250", 4, random)
    for x in range(0, W, 46):
        top = H - random.uniform(150, 340)
        for tier in range(8):
            y, reach = top + tier * 42, 24 + tier * 9
            ImageDraw.Draw(image).polygon([(x, y), (x + reach, y + 84), (x - reach, y + 84)], "#143830")
    return image


def _night(random: Random, aurora: bool = False) -> Image.Image:
    image = _gradient("#070a24", "#14204d", "#3b4a86")
    if aurora:
        hem = np.array(_wander(random, 2)[::4]) * 48 + 140
        above = hem - np.arange(H // 4)[:, None]
        light = np.exp(-np.maximum(above / 46, -above / 5)) * (0.8 + 0.25 * np.array(_wander(random, 7)[::4]))
        colour = np.stack([light * (40 + np.maximum(above, 0) * 2.2), light * 235, light * 95], axis=-1)
        image = ImageChops.screen(image, Image.fromarray(colour.clip(0, 255).astype(np.uint8)).resize((W, H)))
    draw = ImageDraw.Draw(image, "RGBA")
    for _ in range(420):
        spot = random.uniform(0, W), random.uniform(0, H)
        draw.circle(spot, 1 + 2.6 * random.random() ** 4, (255, 255, 255, random.randint(90, 255)))
    for _ in range(2 if aurora else 7):
        x, y, step = random.uniform(0.2, 1) * W, random.uniform(0, 0.4) * H, random.uniform(5, 12)
        for n in range(30):
            stroke = [(x - at * step, y + at * step * 0.6) for at in (n, n + 1)]
            draw.line(stroke, (255, 250, 230, n * 8), 2 + n // 9)
    _ridges(image, random, "#1b2550", "#05071a", 0.72, 3, 6)
    return image


def _sea(random: Random) -> Image.Image:
    horizon, sun = int(H * 0.6), W * random.uniform(0.55, 0.75)
    image = _gradient("#4b4a8f", "#d9728a", "#ffc27d", "#ffd9a0")
    _sun(image, sun, horizon - 60)
    image.paste(_gradient("#d98a86", "#5b4f8c", "#262a5c", height=H - horizon), (0, horizon))
    draw = ImageDraw.Draw(image, "RGBA")
    for y in range(horizon + 4, H, 9):
        for x, alpha in ((random.gauss(sun, 12 + (y - horizon) / 5), 190), (random.uniform(0, W), 36)):
            reach = random.uniform(25, 110)
            draw.line((x - reach, y, x + reach, y), (255, 226, 170, alpha), 4)
    x, y = sun - random.uniform(260, 620), horizon + 90
    mainsail, jib = [(0, -290), (0, -14), (-135, -14)], [(12, -250), (115, -14), (12, -14)]
    for shape in (mainsail, jib, [(-150, 0), (135, 0), (95, 38), (-120, 38)]):
        draw.polygon([(x + right, y + down) for right, down in shape], "#231f45")
    return image


def _city(random: Random) -> Image.Image:
    image = _gradient("#2c2a66", "#a8558c", "#ffa66b", "#ffd08a")
    draw = ImageDraw.Draw(image)
    for layer, colour in enumerate(["#a5628a", "#5d3f74", "#221d42"]):
        left = -20
        while left < W:
            width, top = random.randrange(96, 200, 24), int(H * (random.uniform(0.3, 0.55) + 0.14 * layer))
            draw.rectangle((left, top, left + width, H), colour)
            for x, y in product(range(left + 18, left + width - 18, 24), range(top + 24, H, 34)):
                if random.random() < 0.15 * layer:
                    draw.rectangle((x, y, x + 10, y + 16), "#ffd98c")
            left += width + random.randrange(14)
    return image


def _cloth(random: Random) -> Image.Image:
    yarns = ["#27346e", "#27346e", "#4a62a8", "#efe3c8", "#b9532f", "#e0a63c"]
    warp, weft = ([yarn for _ in range(64) for yarn in [random.choice(yarns)] * random.choice([2, 4])] for _ in "xy")
    image = Image.new("RGB", (W, H), "#15172b")
    draw = ImageDraw.Draw(image)
    for column, row in product(range(W // 24), range(H // 24)):
        x, y, over = column * 24, row * 24, (column + row) % 4 < 2
        box = (x + 2, y - 2, x + 22, y + 26) if over else (x - 2, y + 2, x + 26, y + 22)
        draw.rounded_rectangle(box, 7, _mix(warp[column] if over else weft[row], "#000", random.uniform(0, 0.14)))
    return image.filter(ImageFilter.BoxBlur(1))


def _tiles(random: Random) -> Image.Image:
    image, size = Image.new("RGB", (W, H)), 360
    for corner in product(range(-120, W, size), range(0, H, size)):
        blue, white = _mix("#1f4a9e", "#4f7fc9", random.random()), _mix("#f7f3e8", "#e6dfcb", random.random())
        tile = Image.new("RGB", (size, size), white)
        draw = ImageDraw.Draw(tile)
        for point in product((0, size), repeat=2):
            for radius, colour in ((112, blue), (94, white), (80, blue), (36, (226, 170, 60))):
                draw.circle(point, radius, colour)
        turns = np.linspace(0, 2 * math.pi, 240)
        petals = 180 + 180j + np.exp(1j * turns) * np.abs(np.cos(4 * turns)) * (118 + 36 * np.cos(4 * turns))
        draw.polygon([(point.real, point.imag) for point in petals], blue)
        draw.circle((180, 180), 30, "#e2aa3c", white, 8)
        draw.rectangle((0, 0, size, size), outline="#c9c2b0", width=4)
        image.paste(tile, corner)
    return image


_SCENES: dict[str, Callable[[Random], Image.Image]] = {
    "mountains": partial(_hills, ("#7f7fc4", "#f7b6a8", "#ffe2b8"), "#dba0b0", "#2f2857", 6),
    "mist": partial(_hills, ("#d5e0ea", "#f3eee2", "#f3eee2"), "#c2d0de", "#1f3566", 5),
    "dunes": partial(_hills, ("#8fc1d4", "#fbe3bd", "#fbe3bd"), "#f2c48d", "#a8481f", 2),
    "forest": _forest,
    "night": _night,
    "aurora": partial(_night, aurora=True),
    "sea": _sea,
    "city": _city,
    "cloth": _cloth,
    "tiles": _tiles,
}
