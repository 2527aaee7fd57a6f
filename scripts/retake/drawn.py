"""Screenshots and drawings that look dark or soft."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from scripts.retake.studio import Colour, Studio, as_image


def terminal(s: Studio) -> bytes:
    image, draw, ink = s.canvas()
    height = s.whole(9, 20)
    for line in range(round(s.between(1, 40))):
        draw.text(
            (8, 8 + line * height * 1.4), "$ " + s.words(9), s.colour(90) if s.chance(0.2) else ink, font_size=height
        )
    return s.saved(image)


def menu(s: Studio) -> bytes:
    image, draw, ink = s.canvas()
    panel = tuple(abs(level - s.whole(8, 14)) for level in np.asarray(image)[0, 0].tolist())
    step = s.whole(50, 130)
    for top in range(20, s.whole(100, image.height), step):
        draw.rounded_rectangle((15, top, image.width - 15, top + step - 12), 10, panel)
        draw.text((60, top + 10), s.words(4), ink, font_size=step // 5)
        draw.circle((36, top + 18), 7, s.colour())
    return s.saved(image)


def splash_screen(s: Studio) -> bytes:
    image, _, ink = s.canvas()
    if s.chance():
        image = as_image(np.asarray(image) + s.clouds(image.size, 3) * s.colour(0, 60) - 15)
    draw = ImageDraw.Draw(image)
    x, y = s.point(image)
    draw.text((x, y), s.words(4), ink, font_size=s.between(12, 50), anchor="mm")
    if s.chance():
        draw.arc((x - 20, y - 80, x + 20, y - 40), 0, 280, ink, 3)
    return s.saved(image)


def _shapes(s: Studio, image: Image.Image, ink: Colour, filled: bool) -> None:
    draw = ImageDraw.Draw(image)
    for _ in range(s.whole(1, 7)):
        circle = (*s.point(image), max(2, min(image.size) * s.between(0.05, 0.3)))
        fill = s.colour(60) if filled else None
        if s.chance():
            draw.circle(circle[:2], circle[2], fill, fill or ink, s.whole(1, 3))
        else:
            draw.regular_polygon(circle, s.whole(3, 6), s.whole(0, 90), fill, fill or ink, s.whole(1, 3))


def outlines(s: Studio) -> bytes:
    image, _, ink = s.canvas()
    _shapes(s, image, ink, filled=False)
    return s.saved(image)


def doodle(s: Studio) -> bytes:
    image, draw, ink = s.canvas()
    for _ in range(s.whole(1, 8)):
        heading = s.rng.uniform(0, 2 * np.pi) + np.cumsum(s.rng.normal(0, 0.35, s.whole(15, 90)))
        stroke = s.point(image) + 6 * np.cumsum(np.c_[np.cos(heading), np.sin(heading)], 0)
        draw.line(stroke.ravel().tolist(), ink, s.whole(1, 4))
    if s.chance():  # on a board or on paper
        return s.shot(np.asarray(image) + 12 * s.clouds(image.size, 9))
    return s.saved(image)


def soft_drawing(s: Studio) -> bytes:
    image, _, ink = s.canvas()
    _shapes(s, image, ink, filled=s.chance(0.8))
    return s.saved(image.filter(ImageFilter.GaussianBlur(s.between(3, 25))))


def enlarged_icon(s: Studio) -> bytes:
    image, _, ink = s.canvas()
    icon = image.resize((round(s.between(16, 64)),) * 2)
    if s.chance():
        _shapes(s, icon, ink, filled=True)
    else:
        letter = s.words(1)[0]
        ImageDraw.Draw(icon).text((icon.width / 2,) * 2, letter, ink, font_size=icon.width * 0.8, anchor="mm")
    return s.saved(icon.resize((s.whole(256, 800),) * 2, Image.Resampling.BICUBIC))


def enlarged_badge(s: Studio) -> bytes:
    """As colourful as a thing on a wall, but on a flat ground and with no camera's noise."""
    side = round(s.between(20, 64))
    picture = ImageOps.posterize(s.photo().resize((s.whole(3, 12),) * 2), 2).resize(
        (side, side), Image.Resampling.NEAREST
    )
    outline = Image.new("L", picture.size)
    ImageDraw.Draw(outline).rounded_rectangle((1, 1, side - 2, side - 2), side * s.between(0.15, 0.5), 255)
    icon = Image.composite(picture, s.canvas()[0].resize(picture.size), outline)
    return s.saved(icon.resize((s.whole(256, 800),) * 2, Image.Resampling.BICUBIC))
