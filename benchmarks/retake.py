"""How often retake advice is given, before and after the head that says why an image looks dark or blurred.

The head learnt from none of these photos, and from none of these screenshots', drawings' or skies' templates.
The spoilt photos share its model of a camera's blur and noise.
"""

import io
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import sync_playwright
from skimage.data import hubble_deep_field, moon

from askance.guard.features import FeatureCache
from askance.guard.legibility import find_problem
from askance.guard.sentences import RETAKE
from askance.guard.weights import GuardWeights
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.models.siglip import SIDE
from scripts.retake import camera, scenes
from scripts.retake.studio import Studio, Template, as_image, studio

SEED = 1
EACH = 25  # images from a template
SCREENS = ((1280, 800, 1), (1920, 1080, 1), (390, 844, 2), (800, 600, 1))  # width, height and pixel ratio
THEMES = (  # ground, panel and ink
    ("#000", "#1c1c1e", "#fff"),
    ("#0d1117", "#161b22", "#8b949e"),
    ("#002b36", "#073642", "#839496"),
    ("#300a24", "#3d1230", "#eee"),
    ("#fff", "#f4f4f4", "#333"),
    ("#f0f2f5", "#fff", "#888"),
    ("linear-gradient(#89f7fe, #66a6ff)", "#fff4", "#fff"),
)
PAGES = {  # what is repeated down the page
    "chat": "<p style='background:{panel};border-radius:16px;padding:10px;width:40%;margin-left:{indent}%'>{text}",
    "editor": "<pre style='margin:2px {indent}px'><span style='color:#c586c0'>def</span> {text}():</pre>",
    "form": "<p align=center>{text}<br><input style='background:{panel};border:1px solid #555;padding:8px'>",
    "article": "<h3>{text}</h3><p style='font-family:serif;max-width:40em'>{text}. {text}. {text}. <a>{text}</a>",
    "table": "<div style='display:flex;border:1px solid {panel}'><i style='flex:1'>{text}</i>{indent}.00</div>",
    "player": "<div style='height:40vh'></div>▶ 0:{indent} <progress value=.{indent}></progress> {text}",
}


def screenshots(s: Studio) -> Iterator[tuple[str, bytes]]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width, height, ratio in SCREENS:
            page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=ratio)
            for name, row in PAGES.items():
                for ground, panel, ink in THEMES:
                    count = round(s.between(1, 30))
                    rows = [row.format(panel=panel, indent=s.whole(10, 50), text=s.words(7)) for _ in range(count)]
                    look = f"background:{ground};color:{ink};font:15px sans-serif;min-height:100vh"
                    page.set_content(f"<body style='{look}'>{''.join(rows)}")
                    yield name, page.screenshot(type="png" if s.chance() else "jpeg")
        browser.close()


def chart(s: Studio) -> bytes:
    buffer = io.BytesIO()
    with style.context("dark_background" if s.chance(0.7) else "default"):
        figure = Figure(figsize=(s.whole(6, 14), s.whole(5, 9)))
        axes = figure.subplots()
        axes.plot(s.rng.normal(size=(s.whole(5, 60), s.whole(1, 3))).cumsum(0), "-" if s.chance() else ".", lw=0.8)
        figure.savefig(buffer, format="png" if s.chance() else "jpeg")
    return buffer.getvalue()


def stick_figure(s: Studio) -> bytes:
    image, draw, ink = s.canvas()
    x, y = s.point(image)
    unit = s.whole(15, 50)
    draw.circle((x, y - unit), unit, outline=ink, width=2)
    for limb in ((0, 0, 0, 3), (-2, 2, 0, 1, 2, 0), (-1, 5, 0, 3, 1, 5)):
        draw.line((np.reshape(limb, (-1, 2)) * unit + (x, y)).ravel().tolist(), ink, s.whole(1, 3))
    return s.saved(image)


def chalk_sums(s: Studio) -> bytes:
    board = Image.new("RGB", s.size(), (s.whole(10, 30), s.whole(20, 45), s.whole(10, 35)))
    chalk = Image.new("L", board.size)
    for _ in range(s.whole(1, 4)):
        sum_ = f"{s.whole(1, 99)} + x = {s.whole(1, 99)}"
        ImageDraw.Draw(chalk).text(s.point(board), sum_, 255, font_size=s.whole(20, 45), anchor="mm")
    board.paste("white", mask=as_image(np.asarray(chalk) * s.rng.uniform(0.3, 1, board.size[::-1])))
    return s.shot(board)


def airbrushed_flower(s: Studio) -> bytes:
    image, draw, _ = s.canvas()
    x, y = s.point(image)
    petal = s.colour(80)
    draw.line((x, y, x, image.height), "green", 14)
    for angle in np.linspace(0, 2 * np.pi, s.whole(5, 8), endpoint=False):
        draw.circle((x + 70 * np.cos(angle), y + 70 * np.sin(angle)), 36, petal)
    draw.circle((x, y), 36, "gold")
    return s.saved(image.filter(ImageFilter.GaussianBlur(s.between(3, 12))))


def enlarged_smiley(s: Studio) -> bytes:
    icon = Image.new("RGBA", (32, 32))
    draw = ImageDraw.Draw(icon)
    draw.ellipse((2, 2, 29, 29), s.colour(120))
    draw.arc((8, 10, 23, 24), 20, 160, "black", 2)
    for x in (11, 20):
        draw.circle((x, 12), 2, "black")
    return s.saved(icon.resize((s.whole(300, 900),) * 2, Image.Resampling.BILINEAR), lossless=1)


def deep_field(s: Studio) -> bytes:
    """Parts of a real picture of the sky, dimmed to what a camera would catch."""
    side = s.whole(250, 600)
    left, top = s.rng.integers(0, 872 - side, 2)
    return s.saved(as_image(hubble_deep_field()[top : top + side, left : left + side] * s.between(0.25, 0.7)))


def real_moon(s: Studio) -> bytes:
    """A disc of the moon's real surface."""
    sky = Image.new("RGB", s.size(), s.colour(0, 15))
    side = round(s.between(20, 110))
    disc = Image.new("L", (side, side))
    ImageDraw.Draw(disc).ellipse((0, 0, side - 1, side - 1), 255)
    sky.paste(as_image(moon() * s.between(1.3, 2)).resize(disc.size), s.point(sky), disc)
    return s.shot(sky.filter(ImageFilter.GaussianBlur(0.6)))


def falling_fireworks(s: Studio) -> bytes:
    sky = Image.new("RGB", s.size(), s.colour(0, 15))
    centre = s.point(sky)
    tint = np.array([255, s.whole(60, 230), s.whole(40, 200)])
    for velocity in s.rng.normal(0, s.between(25, 60), (s.whole(40, 120), 2)):
        for age in np.linspace(0.4, 1, 25):
            spark = centre + velocity * age + (0, 30 * age**2)
            ImageDraw.Draw(sky).circle(spark.tolist(), 1, tuple((tint * age).astype(int).tolist()))
    return s.shot(sky.filter(ImageFilter.GaussianBlur(0.6)))


def blurred_label(s: Studio) -> bytes:
    label = Image.new("RGB", (600, 400), s.colour(170))
    draw = ImageDraw.Draw(label)
    draw.rectangle((0, 0, 600, 110), s.colour(0, 160))
    draw.text((20, 20), s.words(2).upper(), "white", font_size=64)
    draw.text((20, 130), "\n".join(s.words(7) for _ in range(5)), "black", font_size=26)
    for x in s.rng.integers(380, 570, 35).tolist():
        draw.line((x, 310, x, 385), "black", 2)
    return s.shot(camera.smeared(s, camera.laid_down(s, label), shaken=s.chance()))


GROUPS: dict[str, tuple[Template, ...]] = {
    "drawings": (chart, stick_figure, chalk_sums, airbrushed_flower, enlarged_smiley),
    "night skies": (deep_field, real_moon, falling_fireworks),
    "good photos with little in them (its own templates)": (
        scenes.lit_scene,
        scenes.open_sky,
        scenes.fog,
        scenes.shallow_focus,
    ),
    "dark photos": (
        camera.dark_photo,
        camera.dark_shaken_photo,
        camera.dark_page,
        camera.dark_room_with_lights,
        camera.covered_lens,
    ),
    "blurred photos": (camera.defocused_photo, camera.shaken_photo, camera.blurred_page, blurred_label),
}


def cases(folder: DataFolder) -> Iterator[tuple[str, str, Path | bytes]]:
    """Each image, after its group and its template."""
    ids = [id_ for id_ in sorted(folder.split) if folder.split[id_] == "test"]
    s = studio(folder, ids, SEED)
    yield from (("screenshots", name, image) for name, image in screenshots(s))
    for group, templates in GROUPS.items():
        yield from ((group, template.__name__, template(s)) for template in templates for _ in range(EACH))
    yield from (("untouched photos", "test", folder.photos[id_]) for id_ in ids)


def retake(data: Path, scratch: Path) -> None:
    features = FeatureCache(GuardWeights(), None, on_disk=False)
    total, before, after = Counter[str](), Counter[str](), Counter[str]()
    for group, _, image in cases(DataFolder(data)):
        photo = Photo(image)
        total[group] += 1
        # The head only takes advice away, so the other images need no encoding.
        if find_problem(photo.square(SIDE), looks_drawn=False) in RETAKE:
            before[group] += 1
            after[group] += features.of(photo).problem in RETAKE
    for group, count in total.items():
        print(f"{count} {group}: advice for {before[group]} by the pixels alone, and for {after[group]} with the head")
