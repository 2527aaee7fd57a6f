"""What the templates of generated images draw on."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from askance.inputs.coco import read_captions
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo

SIZES = ((640, 480), (480, 640), (800, 600), (1024, 768), (1280, 720), (540, 1170), (512, 512))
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


def as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def studio(folder: DataFolder, ids: Sequence[int], seed: int) -> Studio:
    captions = read_captions(folder)
    nights = [id_ for id_ in ids if re.search(r"\bnight(time)?\b(?! ?(stand|table))", " ".join(captions.get(id_, [])))]
    days = [folder.photos[id_] for id_ in ids if id_ not in nights]
    return Studio(np.random.default_rng(seed), days, [folder.photos[id_] for id_ in nights])
