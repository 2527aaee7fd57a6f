"""What a report says: headings, text, tables, photos and plots. `reports.page` writes it as HTML."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from askance.inputs.photos import Photo, data_url
from askance.learning.metrics import Figure

Strip = tuple[str, Sequence[tuple[Photo, str]]]  # a heading, and photos with captions
PHOTO_SIDE = 448
PHOTO_QUALITY = 80
PLOT_INCHES = (5.6, 3.6)
PLOT_DPI = 140


def _cell(value: Any) -> tuple[str, str]:
    """Its text, and its interval if it has one."""
    if isinstance(value, Figure):
        return f"{value.value:.1f}", f"{value.low:.1f} to {value.high:.1f}"
    if value is None:
        return "–", ""
    if isinstance(value, float):
        return f"{value:.2f}", ""
    return str(value), ""


class Document:
    def __init__(self, title: str) -> None:
        self.title = title
        self.blocks: list[tuple[str, Any]] = []

    def heading(self, text: str) -> None:
        self.blocks.append(("heading", text))

    def text(self, *paragraphs: str) -> None:
        self.blocks += [("text", paragraph) for paragraph in paragraphs if paragraph]

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        cells = [[_cell(value) for value in row] for row in rows]
        self.blocks.append(("table", {"header": header, "rows": cells}))

    def strips(self, strips: Iterable[Strip]) -> None:
        cards = []
        for title, photos in strips:
            images = [(data_url("jpeg", photo.jpeg(PHOTO_SIDE, PHOTO_QUALITY)), caption) for photo, caption in photos]
            cards.append((title, images))
        self.blocks.append(("strips", cards))

    @contextmanager
    def plot(self, title: str, x: str, y: str) -> Iterator[Any]:
        """Yields Matplotlib axes to draw on."""
        from matplotlib.figure import Figure as Canvas

        canvas = Canvas(PLOT_INCHES, layout="constrained")
        axes = canvas.subplots(subplot_kw={"title": title, "xlabel": x, "ylabel": y})
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        labelled, _ = axes.get_legend_handles_labels()
        if labelled:
            for label in axes.legend(frameon=False, fontsize="small").get_texts():
                label.set_parse_math(False)
        buffer = io.BytesIO()
        canvas.savefig(buffer, format="png", dpi=PLOT_DPI)
        self.blocks.append(("plot", {"alt": f"{title}: {y} against {x}", "uri": data_url("png", buffer.getvalue())}))
