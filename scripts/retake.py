"""Trains the head that says why an image looks dark or blurred: python -m scripts.retake DATA [TABLE ...]

It learns from generated images and from training photos, spoilt as a camera would spoil them. The photos that the
tables name are left out. benchmarks/retake.py measures it on other photos and other templates.
"""

import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.signal import fftconvolve
from sklearn.linear_model import LogisticRegression

from askance.guard.legibility import PhotoProblem, find_problem
from askance.guard.retake import REASONS, RETAKE_WEIGHTS, SPOILT, head_inputs
from askance.inputs.coco import read_captions
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.learning.checkpoints import save_checkpoint
from askance.models.siglip import SIDE, Siglip

SIZES = ((640, 480), (480, 640), (800, 600), (1024, 768), (1280, 720), (540, 1170), (512, 512))
GAMMA = 2.2
VECTOR_LENGTH = 768
VECTOR_SCALE = 0.1  # so that SigLIP's many numbers do not drown the few measurements
INVERSE_PENALTY = 0.5
WORDS = (
    "the of and to in for with your take two tablets daily water before after total price account settings open save "
    "file error build done 12.50 2024 500mg best use by keep cool salt sugar milk message today network battery help"
).split()

Colour = tuple[int, ...]


@dataclass
class Studio:
    """The chance and the photos that images are made from."""

    rng: np.random.Generator
    photos: Sequence[Path]
    night_photos: Sequence[Path]

    def between(self, low: float, high: float) -> float:
        """Even on a log scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def whole(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def chance(self, share: float = 0.5) -> bool:
        return self.rng.random() < share

    def size(self) -> tuple[int, int]:
        return SIZES[self.rng.integers(len(SIZES))]

    def point(self, image: Image.Image) -> tuple[int, int]:
        return self.whole(image.width // 8, image.width * 7 // 8), self.whole(image.height // 8, image.height * 7 // 8)

    def colour(self, low: int = 0, high: int = 255) -> Colour:
        return (self.whole(low, high),) * 3 if self.chance() else tuple(self.whole(low, high) for _ in range(3))

    def words(self, most: int) -> str:
        return " ".join(self.rng.choice(WORDS, self.whole(1, most))).capitalize()

    def canvas(self) -> tuple[Image.Image, ImageDraw.ImageDraw, Colour]:
        """In a dark or a light theme, with its ink."""
        dark = self.chance(0.6)
        ground = self.colour(0, 50) if dark else self.colour(225, 255)
        if self.chance(0.3):
            ground = (0 if dark else 255,) * 3
        image = Image.new("RGB", self.size(), ground)
        return image, ImageDraw.Draw(image), self.colour(100, 255) if dark else self.colour(0, 200)

    def photo(self, night: bool = False) -> Image.Image:
        paths = self.night_photos if night else self.photos
        return Photo(paths[int(self.rng.integers(len(paths)))]).image().resize(self.size(), Image.Resampling.BICUBIC)

    def clouds(self, size: tuple[int, int], cells: int) -> np.ndarray:
        """A smooth field (height, width, 1), from about 0 to 1."""
        coarse = Image.fromarray(self.rng.random((cells, cells), np.float32))
        return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))[..., None].clip(0, 1)

    def saved(self, image: Image.Image, lossless: float = 0.5) -> bytes:
        buffer = io.BytesIO()
        if self.chance(lossless):
            image.save(buffer, "PNG", compress_level=1)
        else:
            image.save(buffer, "JPEG", quality=self.whole(60, 95))
        return buffer.getvalue()

    def shot(self, scene: Image.Image | np.ndarray, noise: float = 3) -> bytes:
        """Through a sensor, a phone's denoiser at times, and JPEG."""
        pixels = np.asarray(scene, np.float32)
        grain = self.rng.standard_normal((*pixels.shape[:2], 1), np.float32)
        speckle = self.rng.standard_normal(pixels.shape, np.float32)
        image = as_image(pixels + self.between(noise / 8, noise) * (grain + speckle / 2))
        if self.chance(0.3):
            image = image.filter(ImageFilter.GaussianBlur(self.between(0.5, 1.2)))
        return self.saved(image, lossless=0.1)


Template = Callable[[Studio], bytes]
Batch = dict[Template, tuple[PhotoProblem | None, int]]


def as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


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


# The reason, and how many images. None stands for a spoilt camera photo, which keeps the pixels' own reason.
COMMON_CASES: Batch = {
    dark_photo: (None, 170),
    dark_shaken_photo: (None, 40),
    dark_page: (None, 60),
    dark_room_with_lights: (None, 60),
    covered_lens: (None, 60),
    defocused_photo: (None, 130),
    shaken_photo: (None, 130),
    noiseless_photo: (None, 100),
    blurred_page: (None, 110),
    terminal: ("not a photo", 65),
    menu: ("not a photo", 65),
    splash_screen: ("not a photo", 65),
    outlines: ("not a photo", 65),
    doodle: ("not a photo", 65),
    soft_drawing: ("not a photo", 65),
    enlarged_icon: ("not a photo", 65),
    stars: ("night", 55),
    moon: ("night", 55),
    sparks: ("night", 55),
    lit_scene: ("night", 55),
    gradient: ("plain", 40),
    blank: ("plain", 40),
    open_sky: ("plain", 40),
    fog: ("plain", 40),
    shallow_focus: ("plain", 40),
}
# Without these, the head was unsure of a real moonlit harbour and of a real shaken photo of a wall clock.
HARD_CASES: Batch = {
    moonlit_landscape: ("night", 60),
    blurred_thing_on_a_wall: (None, 60),
}
COUNTERWEIGHT: Batch = {enlarged_badge: ("not a photo", 40)}  # or an enlarged logo passes for a thing on a wall
BATCHES_BY_SEED = {0: COMMON_CASES, 2: HARD_CASES, 3: COUNTERWEIGHT}  # the benchmark's seed is 1


def studio(folder: DataFolder, ids: Sequence[int], seed: int) -> Studio:
    captions = read_captions(folder)
    nights = [id_ for id_ in ids if re.search(r"\bnight(time)?\b(?! ?(stand|table))", " ".join(captions.get(id_, [])))]
    days = [folder.photos[id_] for id_ in ids if id_ not in nights]
    return Studio(np.random.default_rng(seed), days, [folder.photos[id_] for id_ in nights])


def _suspects(s: Studio, template: Template) -> Iterator[Photo]:
    """The head only ever sees images that look dark or blurred."""
    while True:
        photo = Photo(template(s))
        if find_problem(photo.square(SIDE), looks_drawn=False) in SPOILT:
            yield photo


def fit(inputs: np.ndarray, reasons: Sequence[PhotoProblem | None]) -> dict[str, np.ndarray]:
    """The standardisation is folded into the layer."""
    mean = inputs.mean(0)
    scale = inputs.std(0)
    scale[:VECTOR_LENGTH] = scale[:VECTOR_LENGTH].mean() / VECTOR_SCALE
    model = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
    model.fit((inputs - mean) / scale, [REASONS.index(reason) for reason in reasons])
    weight = model.coef_ / scale
    return {"weight": weight.astype(np.float32), "bias": (model.intercept_ - weight @ mean).astype(np.float32)}


def main(folder: DataFolder, tables: Sequence[Path]) -> None:
    named = {int(id_) for table in tables for id_ in re.findall(r"(\d{12})\.(?:jpg|webp)", table.read_text())}
    ids = [id_ for id_ in sorted(folder.split) if folder.split[id_] == "train" and id_ not in named]
    encoder = Siglip()
    inputs: list[np.ndarray] = []
    reasons: list[PhotoProblem | None] = []
    for seed, batch in BATCHES_BY_SEED.items():
        s = studio(folder, ids, seed)
        for template, (reason, count) in batch.items():
            inputs += [head_inputs(encoder.encode_photo(photo)) for photo in islice(_suspects(s, template), count)]
            reasons += [reason] * count
    save_checkpoint(RETAKE_WEIGHTS, "retake", fit(np.stack(inputs), reasons), {"images": len(reasons)})


if __name__ == "__main__":
    main(DataFolder(sys.argv[1]), [Path(table) for table in sys.argv[2:]])
