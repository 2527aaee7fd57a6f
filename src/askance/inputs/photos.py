"""The one photo loader: any common format in, upright 8-bit RGB out."""

import base64
import hashlib
import io
import os
import stat
import warnings
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from askance.errors import PhotoError, TooLargeError

MAX_BYTES = 200_000_000
MAX_PIXELS = 120_000_000
DIGEST_LENGTH = 32
REDUCING_GAP = 3.0  # Pillow first shrinks by a whole factor, which is faster, to no less than this times the target
# Named, because some of Pillow's other readers start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "HEIF")
SUFFIXES = frozenset(".jpg .jpeg .jfif .png .webp .gif .bmp .tif .tiff .ppm .pgm .avif .heic .heif".split())


def data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def decoded_side(side: int) -> int:
    """For `Photo.square`. Decoding to just above the target would alias; half as much again keeps the resize clean."""
    return side * 3 // 2


@cache
def register_formats() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
    # MAX_PIXELS is enforced here, with an error that names the file.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind in "fb":
        scale = 255 if np.nanmax(pixels) <= 1 else 1
        return (np.nan_to_num(pixels) * scale).round().clip(0, 255).astype(np.uint8)
    if pixels.max() > 255:  # sixteen bits
        pixels = pixels >> 8
    return pixels.clip(0, 255).astype(np.uint8)


def _upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


class Photo:
    """A path, bytes, Pillow image or array. It is read when first needed, and only once."""

    def __init__(self, source: PhotoSource, name: str = "the photo", max_pixels: int = MAX_PIXELS) -> None:
        self.source = Path(source) if isinstance(source, str | os.PathLike) else source
        self.name = str(self.source) if isinstance(self.source, Path) else name
        self.max_pixels = max_pixels

    def fresh(self) -> Photo:
        """The same source, unread, so that a long list of photos need not keep their bytes."""
        return Photo(self.source, self.name, self.max_pixels)

    def _read(self, path: Path) -> bytes:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise PhotoError(f"{self.name} is not a file.")
            self._check_length(status.st_size)
            return path.read_bytes()
        except FileNotFoundError:
            raise PhotoError(f"{self.name} does not exist.") from None
        except (OSError, ValueError) as error:
            raise PhotoError(f"{self.name} cannot be read: {getattr(error, 'strerror', error)}.") from error

    def _check_length(self, length: int) -> None:
        if length == 0:
            raise PhotoError(f"{self.name} is empty.")
        if length > MAX_BYTES:
            raise TooLargeError(f"{self.name} is larger than {MAX_BYTES // 10**6} MB.")

    def _check_size(self, width: int, height: int) -> None:
        if not width or not height:
            raise PhotoError(f"{self.name} is empty.")
        if width * height > self.max_pixels:
            raise TooLargeError(f"{self.name} is {width}×{height}, over {self.max_pixels / 1e6:g} megapixels.")

    def _from_array(self, pixels: np.ndarray) -> Image.Image:
        channels = pixels.shape[2:]
        if pixels.ndim < 2 or channels not in ((), (1,), (3,), (4,)) or pixels.dtype.kind not in "biuf":
            raise PhotoError(f"An array must hold numbers as (height, width[, channels]), not {pixels.shape}.")
        height, width = pixels.shape[:2]
        self._check_size(width, height)
        if channels == (1,):
            pixels = pixels[..., 0]
        return Image.fromarray(_eight_bit(pixels))

    @cached_property
    def _content(self) -> bytes | Image.Image:
        source = self.source
        if isinstance(source, Path):
            return self._read(source)
        if isinstance(source, bytes | bytearray | memoryview):
            self._check_length(len(source))
            return bytes(source)
        if isinstance(source, np.ndarray):
            source = self._from_array(source)
        if not isinstance(source, Image.Image):
            raise PhotoError(f"A photo is a path, bytes, a Pillow image or an array, not {type(source).__name__}.")
        self._check_size(*source.size)
        try:
            return _upright_rgb(source)
        except (OSError, ValueError) as error:
            raise PhotoError(f"{self.name} is damaged or closed: {error}.") from error

    @cached_property
    def digest(self) -> str:
        """Identifies the content, whatever the file is called."""
        content = self._content
        data = content if isinstance(content, bytes) else repr(content.size).encode() + content.tobytes()
        return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]

    def has_digest(self, digest: str) -> bool:
        try:
            return self.digest == digest
        except PhotoError:
            return False

    def image(self, at_least: int | None = None) -> Image.Image:
        """With `at_least`, a large JPEG is decoded at a fraction of its size, no side shorter than that."""
        content = self._content
        if not isinstance(content, bytes):
            return content
        register_formats()
        try:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            self._check_size(*image.size)
            if at_least and image.format in ("JPEG", "MPO"):
                image.draft(None, (at_least, at_least))
            image.load()
            return _upright_rgb(image)
        except Image.DecompressionBombError:
            raise TooLargeError(f"{self.name} is over {self.max_pixels / 1e6:g} megapixels.") from None
        except UnidentifiedImageError:
            raise PhotoError(f"{self.name} is not a photo in a known format, or its start is damaged.") from None
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
            raise PhotoError(f"{self.name} is truncated or damaged: {error}.") from error

    def square(self, side: int) -> np.ndarray:
        """Pixels (side, side, 3), squashed as SigLIP and BLIP were trained."""
        image = self.image(decoded_side(side))
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=REDUCING_GAP))

    def within(self, side: int) -> Image.Image:
        image = self.image(side)
        scale = min(1.0, side / max(image.size))
        width = max(1, round(image.width * scale))
        height = max(1, round(image.height * scale))
        return image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=REDUCING_GAP)

    def jpeg(self, side: int, quality: int = 85) -> bytes:
        """The upright pixels alone: no location or other metadata goes with them."""
        image = self.within(side)
        image.info = {}
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=quality)
        return buffer.getvalue()


class KeptPhoto(Photo):
    """For a short while, in which several models want the same pixels."""

    def __init__(self, photo: Photo) -> None:
        vars(self).update(vars(photo))
        self._decoded = cache(photo.image)

    def image(self, at_least: int | None = None) -> Image.Image:
        return self._decoded(at_least)


PhotoSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Photo


def as_photo(source: PhotoSource) -> Photo:
    return source if isinstance(source, Photo) else Photo(source)
