"""A caption or a generated question for each photo, from a file or from any answerer that writes free text."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath

from askance.errors import AskanceError
from askance.inputs.folder import DataFile
from askance.inputs.progress import in_batches
from askance.models.answerers import Model, load_answerer
from askance.models.encoders import Gallery

MAX_TOKENS = 20
BATCH = 8
PROMPTS = {
    "caption": "Describe this photo in one short sentence.",
    "question": "Write one short question about this photo.",
}


def _path_parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.strip().replace("\\", "/").lower()).parts or ("",)


def read_descriptions(file: DataFile, gallery: Gallery) -> dict[int, str]:
    """From a JSON object of file name to text. Its folders count only where several photos share a name."""
    by_file_name: dict[str, dict[int, tuple[str, ...]]] = defaultdict(dict)
    for row, photo in enumerate(gallery.photos):
        path = _path_parts(photo.name)
        by_file_name[path[-1]][row] = path
    texts: dict[int, str] = {}
    with file.json() as content:
        if not (isinstance(content, dict) and all(isinstance(text, str) for text in content.values())):
            raise AskanceError(f"{file.path} must be a JSON object from each photo's file name to one string.")
        for name, text in content.items():
            given = _path_parts(name)
            namesakes = by_file_name.get(given[-1], {})
            rows = list(namesakes)
            if len(rows) > 1:
                rows = [row for row, path in namesakes.items() if path[-len(given) :] == given]
            if len(rows) > 1:
                raise AskanceError(f"{name} in {file.path} could be any of {len(rows)} photos. Give its folder too.")
            texts |= dict.fromkeys(rows, str(text))
    return texts


@cache
def _captioner(name: str, on_disk: bool) -> Model:
    return load_answerer(name, on_disk=on_disk, max_tokens=MAX_TOKENS)


def describe(gallery: Gallery, photos: Iterable[int], kind: str, captioner: str) -> dict[int, str]:
    written = {}
    for batch in in_batches("Describing photos", sorted(photos), BATCH):
        pairs = gallery.pairs([(row, PROMPTS[kind]) for row in batch])
        replies = _captioner(captioner, gallery.on_disk).replies_or_raise(pairs)
        for row, reply in zip(batch, replies, strict=True):
            written[row] = reply.answer
    return written


def read_given(files: dict[str, DataFile], gallery: Gallery) -> dict[str, dict[int, str]]:
    """By kind. A file that the user named and that fits no photo is a mistake, not a cue for hours of captioning."""
    texts = {kind: read_descriptions(file, gallery) for kind, file in files.items()}
    for kind, file in files.items():
        if not texts[kind]:
            raise AskanceError(f"{file.path} names none of these photos, such as {gallery.photos[0].name}.")
    return texts
