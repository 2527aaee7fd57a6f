"""Why an image is not judged. The head was trained on none of these photos, and by none of this code."""

import io

import numpy as np
import pytest
from conftest import SAMPLES
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import uniform_filter1d

from askance.guard import features, retake
from askance.guard.features import FeatureCache
from askance.guard.legibility import find_problem
from askance.guard.weights import GuardWeights
from askance.inputs.photos import Photo
from askance.models.siglip import SIDE, Siglip

PHOTOS = ("coffee.png", "chelsea.png", "astronaut.png", "motorcycle_left.png", "rocket.jpg")
SIZE = (800, 600)


@pytest.fixture(scope="module")
def cache():
    return FeatureCache(GuardWeights(), None, on_disk=False)


def sample(name):
    return Image.open(SAMPLES / name).convert("RGB")


def camera(scene, noise=2):
    pixels = np.random.default_rng(0).normal(np.asarray(scene, float), noise)
    buffer = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def dim(image):
    return camera(np.asarray(image) * 0.15, noise=4)


def defocus(image):
    return camera(image.filter(ImageFilter.GaussianBlur(image.width / 70)))


def shake(image):
    return camera(uniform_filter1d(np.asarray(image, float), image.width // 12, axis=1), noise=1)


def written(text, ground, ink, height):
    image = Image.new("RGBA", SIZE, ground)
    ImageDraw.Draw(image).text((60, 80), text, ink, font_size=height)
    return image


def calendar():
    image = Image.new("RGB", SIZE, "#121212")
    draw = ImageDraw.Draw(image)
    for day in range(31):
        left, top = 50 + 100 * (day % 7), 50 + 100 * (day // 7)
        draw.rectangle((left, top, left + 100, top + 100), outline="#333")
        draw.text((left + 8, top + 8), str(day + 1), "#aaa", font_size=14)
    return image


def lock_screen():
    image = Image.merge("RGB", [Image.linear_gradient("L").point(lambda v, k=k: v * k) for k in (0.1, 0.05, 0.25)])
    image = image.resize((540, 1170))
    ImageDraw.Draw(image).text((270, 200), "9:41\nMonday", "white", font_size=40, anchor="mm")
    return image


def house_on_black():
    image = Image.new("RGB", SIZE)
    corners = [(300, 450), (300, 300), (400, 200), (500, 300), (300, 300), (500, 450), (500, 300), (300, 450)]
    ImageDraw.Draw(image).line(corners, "white", 1)
    return image


def crescent():
    image = Image.new("RGB", SIZE, (4, 6, 16))
    ImageDraw.Draw(image).circle((500, 200), 35, (245, 240, 220))
    ImageDraw.Draw(image).circle((515, 192), 32, (4, 6, 16))
    return camera(image.filter(ImageFilter.GaussianBlur(1)))


def distant_galaxies():
    """With a steeper tone curve than the published picture, whose galaxies are too bright to look dark."""
    return camera(255 * (np.asarray(sample("hubble_deep_field.jpg")) / 255) ** 3, noise=1)


def white_on_clear():
    return written("Welcome", (0, 0, 0, 0), "white", 90)


MEANT_THAT_WAY = {
    "console": (lambda: written(">>> import this\nBeautiful is better\n>>>", "black", "lime", 14), "not a photo"),
    "calendar": (calendar, "not a photo"),
    "lock screen": (lock_screen, "not a photo"),
    "line drawing": (house_on_black, "not a photo"),
    "enlarged clip art": (lambda: sample("horse.png").resize((40, 32)).resize((800, 640)), "not a photo"),
    "crescent": (crescent, "night"),
    "galaxies": (distant_galaxies, "night"),
    "gradient": (lambda: Image.linear_gradient("L"), "plain"),
    "white on clear": (white_on_clear, "plain"),
    "blank wall": (lambda: camera(Image.new("RGB", SIZE, "wheat")), "plain"),
    "thumbnail": (lambda: sample("coffee.png").resize((75, 50)), "plain"),
}


@pytest.mark.parametrize("name", MEANT_THAT_WAY)
def test_what_only_looks_spoilt_gets_its_true_reason(cache, name):
    make, reason = MEANT_THAT_WAY[name]
    photo = Photo(make())
    assert find_problem(photo.square(SIDE), looks_drawn=False) in retake.SPOILT
    assert cache.of(photo).problem == reason


@pytest.mark.parametrize("name", [*PHOTOS, "page.png", "text.png"])
@pytest.mark.parametrize("spoil, reason", [(dim, "dark"), (defocus, "blurred")])
def test_a_spoilt_photo_is_worth_retaking(cache, name, spoil, reason):
    assert cache.of(Photo(spoil(sample(name)))).problem == reason


@pytest.mark.parametrize("name", PHOTOS)
def test_a_shaken_photo_is_blurred(cache, name):
    assert cache.of(Photo(shake(sample(name)))).problem == "blurred"


@pytest.mark.xfail(reason="its grain passes for detail, so the pixel rule misses the blur", strict=True)
def test_a_real_moving_camera_is_blurred(cache):
    assert cache.of(Photo(SAMPLES / "clock_motion.png")).problem == "blurred"


def test_an_enlarged_logo_is_not_worth_retaking(cache):
    logo = sample("logo.png").resize((32, 32)).resize((640, 640))
    assert cache.of(Photo(logo)).problem in ("not a photo", "plain")  # both are true of it


@pytest.mark.parametrize("colour, noise", [((0, 0, 0), 0), ((3, 3, 3), 3), ((35, 6, 4), 5)])
def test_a_covered_lens_is_dark(cache, colour, noise):
    assert cache.of(Photo(camera(Image.new("RGB", SIZE, colour), noise))).problem == "dark"


@pytest.mark.parametrize("name", PHOTOS)
def test_a_good_photo_is_judged_without_the_head(cache, name, monkeypatch):
    monkeypatch.delattr(retake, "head_inputs")
    assert cache.of(Photo(SAMPLES / name)).problem is None


@pytest.mark.parametrize("make, words", [(crescent, "night scene"), (white_on_clear, "too little detail")])
def test_a_new_reason_passes_unjudged_and_asks_for_no_retake(guard, make, words):
    check = guard.check(make(), "What color is the dog?")
    assert (check.verdict, [premise.status for premise in check.premises]) == ("ok", ["unsure"])
    assert words in check.message
    assert "retake" not in check.message


def test_another_head_does_not_read_this_ones_reasons_from_the_cache(monkeypatch):
    monkeypatch.delenv("ASKANCE_NO_CACHE", raising=False)
    passes = []
    encode = Siglip.encode_photo
    monkeypatch.setattr(Siglip, "encode_photo", lambda encoder, photo: passes.append(1) or encode(encoder, photo))
    head = retake.RetakeHead()
    monkeypatch.setattr(features, "RetakeHead", lambda: head)
    for version, expected in (("one", 1), ("one", 1), ("two", 2)):
        head.version = version
        FeatureCache(GuardWeights(), None, on_disk=True).of(Photo(calendar()))
        assert len(passes) == expected
