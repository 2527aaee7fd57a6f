import io

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from askance.errors import PhotoError, TooLargeError
from askance.inputs.photos import Photo

pillow_heif.register_heif_opener()
RAMP = np.stack(np.broadcast_arrays(np.arange(64)[None] * 4, np.arange(48)[:, None] * 5, 90), 2).astype(np.uint8)


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def gap(source, expected=RAMP):
    return np.abs(np.asarray(Photo(source).image()).astype(int) - expected).mean()


@pytest.mark.parametrize(
    "kind, mode",
    [
        ("JPEG", "RGB"),
        ("JPEG", "CMYK"),
        ("PNG", "P"),
        ("WEBP", "RGB"),
        ("AVIF", "RGB"),
        ("HEIF", "RGB"),
        ("TIFF", "RGB"),
    ],
)
def test_formats_read_alike_under_a_wrong_extension(tmp_path, kind, mode):
    image = Image.fromarray(RAMP)
    (tmp_path / "photo.gif").write_bytes(saved(image.quantize() if mode == "P" else image.convert(mode), kind))
    assert gap(tmp_path / "photo.gif") < 5


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "WEBP", "AVIF", "TIFF"])
def test_exif_rotation(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert gap(saved(Image.fromarray(np.rot90(RAMP)), kind, exif=exif.tobytes())) < 5


def test_sixteen_bit_grey_is_scaled_not_clipped():
    grey = RAMP[..., 0].astype(np.uint16) * 256 + 100
    assert gap(saved(Image.fromarray(grey), "PNG"), RAMP[..., :1]) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(mode):
    assert gap(saved(Image.new("RGBA", (4, 4), (0, 0, 0, 0)).convert(mode), "PNG"), 255) == 0


def test_arrays_and_images():
    assert gap(RAMP) == gap(RAMP / 255) == gap(Image.fromarray(RAMP)) == 0
    assert gap(RAMP[..., :1], RAMP[..., :1]) == 0
    with pytest.raises(PhotoError, match="height, width"):
        Photo(RAMP.transpose(2, 0, 1)).image()
    with pytest.raises(PhotoError, match="empty"):
        Photo(RAMP[:0]).image()


def test_the_same_pixels_in_another_shape_are_another_photo():
    assert Photo(RAMP).digest == Photo(RAMP.copy()).digest != Photo(RAMP.reshape(64, 48, 3)).digest


def test_within_keeps_the_proportions_and_never_enlarges():
    assert Photo(RAMP).within(32).size == (32, 24)
    assert Photo(RAMP).within(128).size == (64, 48)


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "does not exist"),
        (b"", "empty"),
        (b"hello", "not a photo"),
        (saved(Image.fromarray(RAMP), "PCX"), "not a photo"),  # Pillow reads it, but it is not among FORMATS
        (saved(Image.fromarray(RAMP), "JPEG")[:-90], "truncated"),
    ],
)
def test_bad_files_are_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(PhotoError, match=f"bad.jpg.*{cause}"):
        Photo(tmp_path / "bad.jpg").square(8)


@pytest.mark.parametrize("side", [12_000, 20_000])
def test_too_many_pixels(side):
    with pytest.raises(TooLargeError, match="120 megapixels"):
        Photo(saved(Image.new("1", (side, side)), "PNG")).image()


def test_what_is_passed_on_has_no_metadata():
    exif = Image.Exif()
    exif[0x010E] = "my address"
    assert b"my address" not in Photo(saved(Image.fromarray(RAMP), "JPEG", exif=exif, comment="my address")).jpeg(64)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "TIFF"]), st.integers(0, 300), st.binary(min_size=1, max_size=4))
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_a_photo_or_a_photo_error(kind, place, junk):
    content = saved(Image.fromarray(RAMP), kind)
    damaged = content[:place] + junk + content[place + len(junk) :]
    try:
        assert Photo(damaged, max_pixels=10**6).square(8).shape == (8, 8, 3)
    except PhotoError as error:
        assert "the photo" in str(error)
