"""Photos as a camera spoils them: dark, out of focus or shaken."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.signal import fftconvolve

from askance.models.siglip import SIDE
from scripts.retake.studio import Studio, as_image

GAMMA = 2.2


def underexposed(s: Studio, scene: Image.Image) -> np.ndarray:
    tones = (np.asarray(scene, np.float32) / 255) ** s.between(1, 1.8)
    return tones * s.between(10, 75) * s.rng.uniform(0.8, 1.05, 3).astype(np.float32) + s.between(0.1, 8)


def smeared(s: Studio, scene: Image.Image, shaken: bool) -> np.ndarray:
    """By a disc, as a lens out of focus, or along a bent path, as a shaking hand."""
    scale = max(scene.size) / SIDE
    reach = round(scale * (s.between(3, 16) if shaken else s.between(2, 12)))
    if shaken:
        along = np.linspace(-1, 1, 8 * reach)
        path = (along + 1j * s.rng.uniform(-0.4, 0.4) * (along**2 - along**4)) * np.exp(1j * s.rng.uniform(0, np.pi))
        kernel = np.histogram2d(path.real, path.imag, 2 * reach + 1, [[-1, 1], [-1, 1]])[0]
    else:
        kernel = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) <= reach
    light = np.pad(np.asarray(scene, np.float32) ** GAMMA, ((reach, reach), (reach, reach), (0, 0)), "reflect")
    spread = fftconvolve(light, (kernel / kernel.sum()).astype(np.float32)[..., None], "valid", (0, 1))
    return spread.clip(0) ** (1 / GAMMA)


def laid_down(s: Studio, sheet: Image.Image) -> Image.Image:
    """Askew before some scene, in uneven light."""
    scene = s.photo() if s.chance() else Image.new("RGB", s.size(), s.colour(40, 200))
    sheet = ImageOps.contain(sheet, scene.size) if s.chance() else sheet.resize(scene.size)
    turned = sheet.convert("RGBA").rotate(s.rng.uniform(-12, 12), Image.Resampling.BICUBIC)
    scene.paste(turned, ((scene.width - sheet.width) // 2, (scene.height - sheet.height) // 2), turned)
    return as_image(np.asarray(scene) * (1 - s.between(0.1, 0.45) * s.clouds(scene.size, 2)))


def printed_page(s: Studio) -> Image.Image:
    sheet = Image.new("RGB", s.size(), s.colour(190, 255))
    height = round(s.between(14, 70))
    for top in range(40, sheet.height - 60, height * 3 // 2):
        ImageDraw.Draw(sheet).text((40, top), s.words(14), s.colour(0, 70), font_size=height)
    return laid_down(s, sheet)


def dark_photo(s: Studio) -> bytes:
    return s.shot(underexposed(s, s.photo()), noise=8)


def dark_shaken_photo(s: Studio) -> bytes:
    return s.shot(underexposed(s, as_image(smeared(s, s.photo(), shaken=True))), noise=8)


def dark_page(s: Studio) -> bytes:
    return s.shot(underexposed(s, printed_page(s)), noise=8)


def dark_room_with_lights(s: Studio) -> bytes:
    """A standby light or a gap in the curtains makes no night scene."""
    room = underexposed(s, s.photo())
    lights = Image.new("RGB", room.shape[1::-1])
    for _ in range(s.whole(1, 3)):
        x, y = s.point(lights)
        ImageDraw.Draw(lights).rectangle((x, y, x + s.between(2, 30), y + s.between(2, 60)), s.colour(100))
    return s.shot(room + np.asarray(lights.filter(ImageFilter.GaussianBlur(s.between(1, 5)))), noise=8)


def covered_lens(s: Studio) -> bytes:
    glow = np.array([1, s.between(0.2, 1), s.between(0.2, 1)]) * s.between(0.3, 50)
    return s.shot(glow * (0.3 + s.clouds(s.size(), s.whole(1, 3))), noise=6)


def defocused_photo(s: Studio) -> bytes:
    return s.shot(smeared(s, s.photo(), shaken=False))


def shaken_photo(s: Studio) -> bytes:
    return s.shot(smeared(s, s.photo(), shaken=True))


def noiseless_photo(s: Studio) -> bytes:
    """Shrinking a photo to send it takes its noise away."""
    scene = s.photo()
    if s.chance():
        return s.saved(as_image(underexposed(s, scene)))
    return s.saved(scene.filter(ImageFilter.GaussianBlur(s.between(4, 25))))


def blurred_page(s: Studio) -> bytes:
    return s.shot(smeared(s, printed_page(s), shaken=s.chance()))


def blurred_thing_on_a_wall(s: Studio) -> bytes:
    """As bare as an icon, but lit unevenly and taken by a camera."""
    wall = Image.new("RGB", s.size(), s.colour(90, 220))
    side = round(min(wall.size) * s.between(0.25, 0.7))
    thing = s.photo().resize((side, side))
    outline = Image.new("L", thing.size)
    ImageDraw.Draw(outline).rounded_rectangle((0, 0, side, side), side * s.between(0.1, 0.5), 255)
    wall.paste(thing, ((wall.width - side) // 2, (wall.height - side) // 2), outline)
    if s.chance(0.3):
        wall = wall.convert("L").convert("RGB")
    scene = as_image(np.asarray(wall) * (1 - s.between(0.1, 0.4) * s.clouds(wall.size, s.whole(2, 4))))
    return s.shot(smeared(s, scene, shaken=s.chance()))
