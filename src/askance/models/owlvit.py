"""OWL-ViT, the detector that finds a thing by any name."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from PIL import Image
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from askance.inputs.photos import REDUCING_GAP, Photo
from askance.models import blocks
from askance.runtime.cache import Arrays, Cache, cache_key
from askance.runtime.devices import choose_device
from askance.runtime.graph import Graph
from askance.runtime.hub import HubModel
from askance.runtime.network import EXPORT_VERSION, Network

OWLVIT = HubModel("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72")
PATCH_SIDE = 32
CANVAS = 24  # patches to a side. It was trained on photos in the top left corner of this square
PATCHES = 300  # about this many cover a photo, whatever its shape
DECODED_SIDE = 576  # enough for those patches, and the same as BLIP's, so that one decoding serves both
EPSILON = 1e-5
VISION = blocks.Tower(EPSILON, "quick")
TEXT = blocks.Tower(EPSILON, "quick", heads=8, causal=True)
START_TOKEN = 49406
END_TOKEN = 49407
MAX_WORD_TOKENS = 14  # it has 16 positions
PROMPT = "a photo of a {}"
BOX_SLACK = 1e-4  # keeps the log odds of the canvas's edge finite
PHOTOS_IN_MEMORY = 128
NAMES_IN_MEMORY = 4096
_PIECES = r"'(?:[stmd]|re|ve|ll)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"  # as CLIP cuts text

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the upright photo


def _vision(g: Graph) -> list[str]:
    key = "owlvit.vision_model"
    pixels = g.to_float(g.input("patches", np.uint8, None, None, PATCH_SIDE**2 * blocks.CHANNELS))
    weight = g.tensor(f"{key}.embeddings.patch_embedding.weight")
    x = blocks.embed_patches(g, pixels, weight, np.zeros(len(weight)), blocks.CLIP_MEAN, blocks.CLIP_STD)
    positions = g.tensor(f"{key}.embeddings.position_embedding.weight")
    x = g.op("Add", x, g.op("Gather", positions[1:], g.input("places", np.int64, None), axis=0))
    x = blocks.with_class_token(g, x, g.tensor(f"{key}.embeddings.class_embedding") + positions[0])
    x, _ = blocks.pre_norm_encoder(g, g.norm(x, f"{key}.pre_layernorm", EPSILON), key, VISION)
    x = g.norm(x, f"{key}.post_layernorm", EPSILON)
    x = g.norm(g.op("Mul", x, g.take(x, [0], axis=1)), "layer_norm", EPSILON)

    def exact(x: str, key: str) -> str:
        """The heads' few outputs would suffer most from int8, and gain least."""
        return g.op("Add", g.op("MatMul", x, g.tensor(f"{key}.weight").T), g.tensor(f"{key}.bias"))

    hidden = x
    for layer in ("box_head.dense0", "box_head.dense1"):
        hidden = g.op("Gelu", g.linear(hidden, layer), approximate="none")
    vectors = g.op("LpNormalization", exact(x, "class_head.dense0"), axis=-1)
    shift = exact(x, "class_head.logit_shift")
    scale = exact(x, "class_head.logit_scale")
    return [vectors, shift, scale, exact(hidden, "box_head.dense2")]


def _text(g: Graph) -> list[str]:
    key = "owlvit.text_model"
    words = g.op("Lookup", g.tensor(f"{key}.embeddings.token_embedding.weight"), g.input("ids", np.int64, None, None))
    positions = g.tensor(f"{key}.embeddings.position_embedding.weight")
    x = g.op("Add", words, g.op("Gather", positions, g.input("positions", np.int64, None), axis=0))
    x, _ = blocks.pre_norm_encoder(g, x, key, TEXT)
    last = g.norm(g.take(x, [-1], axis=1), f"{key}.final_layer_norm", EPSILON)
    vector = g.op("MatMul", last, g.tensor("owlvit.text_projection.weight").T)
    return [g.op("LpNormalization", vector, axis=-1)]


def grid_for(width: int, height: int) -> tuple[int, int]:
    """The columns and rows of patches that keep a photo's shape."""
    patch = max((width * height / PATCHES) ** 0.5, max(width, height) / CANVAS)
    return max(1, round(width / patch)), max(1, round(height / patch))


def _corners(offsets: np.ndarray, columns: int, rows: int) -> np.ndarray:
    """Each patch predicts how its box differs from the patch itself, in log odds of the canvas."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    one = np.ones_like(row)
    own = np.stack([column + 1, row + 1, one, one], axis=1) / CANVAS
    logits = offsets + np.log((own + BOX_SLACK) / (1 - own + BOX_SLACK))
    centre, size = np.split(CANVAS / (1 + np.exp(-logits)), 2, axis=1)
    corners = np.concatenate([centre - size / 2, centre + size / 2], axis=1)
    return (corners / [columns, rows, columns, rows]).clip(0, 1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Boxes:
    """A photo's candidate boxes, one to a patch, ready to be scored against any name."""

    corners: np.ndarray  # (boxes, 4), each a `Box`
    vectors: np.ndarray  # (boxes, 512)
    shift: np.ndarray  # (boxes, 1)
    scale: np.ndarray  # (boxes, 1)

    def logits(self, names: np.ndarray) -> np.ndarray:
        """(boxes, names), from the names' vectors."""
        return (self.vectors @ names.T + self.shift) * self.scale


class OwlVit:
    def __init__(self, device: str | None = None, on_disk: bool = True) -> None:
        device = choose_device(device)
        self.version = f"owlvit {OWLVIT.version()} {EXPORT_VERSION} {PATCHES} {device}"
        self.vision = Network("owlvit-vision", OWLVIT, _vision, device, batched="patches")
        self.text = Network("owlvit-text", OWLVIT, _text, device, most_threads=1)
        self._boxes = Cache("owlvit", PHOTOS_IN_MEMORY, on_disk)
        self.name_vector = lru_cache(NAMES_IN_MEMORY)(self._name_vector)

    def tokenizer_files(self) -> list[str]:
        return [str(OWLVIT.file(name)) for name in ("vocab.json", "merges.txt")]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        """The checkpoint has no tokenizer.json."""
        tokenizer = Tokenizer(models.BPE.from_file(*self.tokenizer_files(), end_of_word_suffix="</w>"))
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
        pieces = pre_tokenizers.Split(Regex(_PIECES), "removed", invert=True)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pieces, pre_tokenizers.ByteLevel(add_prefix_space=False)])
        return tokenizer

    def _name_vector(self, name: str) -> np.ndarray:
        ids = [START_TOKEN, *self._tokenizer.encode(PROMPT.format(name)).ids[:MAX_WORD_TOKENS], END_TOKEN]
        return self.text(ids=np.array([ids]), positions=np.arange(len(ids)))[0][0, 0]

    def encode(self, image: Image.Image, columns: int, rows: int) -> Arrays:
        size = (columns * PATCH_SIDE, rows * PATCH_SIDE)
        pixels = np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=REDUCING_GAP))
        patches = pixels.reshape(rows, PATCH_SIDE, columns, -1).swapaxes(1, 2).reshape(1, rows * columns, -1)
        places = (CANVAS * np.arange(rows)[:, None] + np.arange(columns)).ravel()
        # The first row of each output is the class token's.
        vectors, shift, scale, offsets = (output[0, 1:] for output in self.vision(patches=patches, places=places))
        return {
            "corners": _corners(offsets, columns, rows),
            "vectors": vectors.astype(np.float16),
            "shift": shift,
            "scale": np.maximum(scale, 0) + np.exp(np.minimum(scale, 0)),  # ELU, plus one
        }

    def boxes(self, photo: Photo) -> Boxes:
        def encode() -> Arrays:
            image = photo.image(DECODED_SIDE)
            return self.encode(image, *grid_for(*image.size))

        stored = self._boxes.fetch(cache_key(self.version, photo.digest), encode)
        return Boxes(**{name: value.astype(np.float32) for name, value in stored.items()})
