"""Good photos that look dark or soft: night scenes, and those with little in them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from askance.inputs.photos import Photo
from scripts.retake.camera import smeared, underexposed
from scripts.retake.studio import Studio, as_image


def _sky(s: Studio, stars: int) -> Image.Image:
    size = s.size()
    haze = np.array([s.between(0.4, 1), s.between(0.5, 1), 1]) * s.between(1, 40)
    image = as_image(haze * (0.5 + 0.7 * s.clouds(size, s.whole(1, 6))))
    draw = ImageDraw.Draw(image)
    for x, y, brightness in s.rng.random((stars, 3)):
        level = int(70 + 185 * brightness**2)
        tint = tuple(level - s.whole(0, 30) for _ in range(3))
        draw.circle((x * size[0], y * size[1]), 0.5 + 1.8 * brightness**8, tint)
    if s.chance(0.3):
        ridge = size[1] * (1 - 0.3 * s.clouds(size, s.whole(3, 30))[0, :, 0])
        draw.polygon([(0, size[1]), *enumerate(ridge.tolist()), size], s.colour(0, 6))
    return image


def _night_shot(s: Studio, image: Image.Image) -> bytes:
    glow = np.asarray(image.filter(ImageFilter.GaussianBlur(s.between(3, 30))), np.float32)
    scene = np.asarray(image.filter(ImageFilter.GaussianBlur(s.between(0.3, 0.9)))) + s.between(0.02, 0.6) * glow
    return s.shot(scene, noise=5) if s.chance(0.7) else s.saved(as_image(scene))


def stars(s: Studio) -> bytes:
    return _night_shot(s, _sky(s, round(s.between(25, 3000))))


def moon(s: Studio) -> bytes:
    image = _sky(s, s.whole(0, 80) * s.chance())
    side = round(s.between(12, 130))
    face = as_image((1 - 0.4 * s.clouds((side, side), 7)) * [255, s.whole(215, 255), s.whole(170, 255)])
    lit = Image.new("L", face.size)
    ImageDraw.Draw(lit).ellipse((0, 0, side - 1, side - 1), 255)
    if s.chance():
        ImageDraw.Draw(lit).circle((side * s.between(0.7, 1.2), side * 0.4), side / 2, 0)
    image.paste(face, s.point(image), lit)
    return _night_shot(s, image)


def sparks(s: Studio) -> bytes:
    image = _sky(s, 0)
    for _ in range(s.whole(1, 3)):
        centre, colour, reach = s.point(image), s.colour(120), s.between(30, 160)
        for angle in s.rng.uniform(0, 2 * np.pi, s.whole(20, 70)):
            ray = np.outer([s.between(0.1, 0.7), s.between(0.7, 1)], [np.cos(angle), np.sin(angle)])
            ImageDraw.Draw(image).line((centre + reach * ray).ravel().tolist(), colour)
    return _night_shot(s, image)


def lit_scene(s: Studio) -> bytes:
    """A real night photo, exposed for its lights."""
    return s.shot(255 * (np.asarray(s.photo(night=True), np.float32) / 255) ** s.between(1.5, 4))


def moonlit_landscape(s: Studio) -> bytes:
    """Dim ground under a night sky, with the moon or far lights."""
    night = Photo(moon(s) if s.chance(0.7) else stars(s)).image()
    ground = underexposed(s, s.photo().resize(night.size))
    horizon = round(night.height * s.between(0.5, 0.85))
    pixels = np.asarray(night) + np.array([0.5, 0.75, 1]) * s.between(2, 35)
    pixels[horizon:] = ground[horizon:]
    image = as_image(pixels)
    for x in s.rng.integers(0, image.width, s.whole(0, 30)).tolist():
        ImageDraw.Draw(image).circle((x, horizon + s.whole(-4, 25)), s.between(0.5, 2), (255, s.whole(170, 255), 160))
    return s.shot(image)


def _wash(s: Studio) -> np.ndarray:
    width, height = s.size()
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j].astype(np.float32)
    share = (x, y, (x + y) / 2, np.hypot(x - 0.5, y - 0.5))[s.whole(0, 3)][..., None]
    return share * s.colour(60) + (1 - share) * s.colour()


def gradient(s: Studio) -> bytes:
    return s.saved(as_image(_wash(s)))


def blank(s: Studio) -> bytes:
    image = Image.new("RGB", s.size(), s.colour(80) if s.chance(0.7) else "white")
    return s.saved(image) if s.chance() else s.shot(image)


def open_sky(s: Studio) -> bytes:
    """With something small and sharp in it, or nothing."""
    width, height = s.size()
    down = np.linspace(0, s.between(5, 60), height)[:, None, None]
    blue = np.array([0.45, 0.7, 1]) ** s.between(0.05, 1.2) * s.whole(150, 225)
    image = as_image(blue + down + s.between(2, 25) * s.clouds((width, height), 4))
    if s.chance(0.7):
        thing = s.photo().resize((s.whole(8, 50), s.whole(6, 25))).convert("RGBA").rotate(s.whole(0, 180))
        image.paste(thing, s.point(image), thing)
    return s.shot(image, noise=2)


def fog(s: Studio) -> bytes:
    scene = s.photo()
    clear = s.between(0.03, 0.25) * np.linspace(s.between(0.05, 1), 1, scene.height)[:, None, None] ** 2
    return s.shot(np.asarray(scene) * clear + s.whole(140, 235) * (1 - clear), noise=1.5)


def shallow_focus(s: Studio) -> bytes:
    scene = as_image(smeared(s, s.photo(), shaken=False))
    side = round(min(scene.size) * s.between(0.12, 0.4))
    outline = Image.new("L", (side, side))
    ImageDraw.Draw(outline).ellipse((side // 6, 2, side * 5 // 6, side - 2), 255)
    subject = s.photo().resize((side * 2, side * 2)).crop((side // 2, side // 2, side // 2 + side, side // 2 + side))
    scene.paste(
        subject, ((scene.width - side) // 2, s.point(scene)[1] // 2), outline.filter(ImageFilter.GaussianBlur(2))
    )
    return s.shot(scene, noise=2)
