"""SigLIP, the encoder behind the guard and the library."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from askance.inputs import copies
from askance.inputs.photos import Photo
from askance.models import blocks
from askance.runtime.devices import choose_device
from askance.runtime.graph import Graph
from askance.runtime.hub import HubModel
from askance.runtime.network import EXPORT_VERSION, Network
from askance.runtime.threads import parallel

SIGLIP = HubModel("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed")
SIDE = 224
TEXT_LENGTH = 64
PAD_TOKEN = 1
MEAN = np.full(3, 0.5, np.float32)
STD = np.full(3, 0.5, np.float32)
EPSILON = 1e-6
GELU = "tanh"
# Merging late costs least: by then most tokens repeat a neighbour.
VISION = blocks.Tower(EPSILON, GELU, merges={6: 140, 8: 88})
TEXT = blocks.Tower(EPSILON, GELU)


@dataclass(frozen=True)
class EncodedPhoto:
    """What one encoder pass makes of a photo."""

    pixels: np.ndarray  # (224, 224, 3), as the encoder got them
    vector: np.ndarray  # (768,), unit length
    regions: np.ndarray  # (88, 768), unit length, comparable with text as `vector` is
    tokens: np.ndarray  # (88, 768), the last layer's

    @property
    def thumbnail(self) -> bytes:
        return copies.thumbnail(self.pixels)


def _pool(g: Graph, tokens: str, sizes: str) -> list[str]:
    """The photo's vector, and the vector that each token would give if the pooling attended to it alone."""
    head = "vision_model.head"
    query_weight, key_weight, value_weight = np.split(g.tensor(f"{head}.attention.in_proj_weight"), 3)
    query_bias, key_bias, value_bias = np.split(g.tensor(f"{head}.attention.in_proj_bias"), 3)
    query = g.constant(g.tensor(f"{head}.probe") @ query_weight.T + query_bias)
    keys = g.dense(tokens, key_weight, key_bias)
    values = g.dense(tokens, value_weight, value_bias)

    def embed(attended: str) -> str:
        x = g.linear(attended, f"{head}.attention.out_proj")
        normed = g.norm(x, f"{head}.layernorm", EPSILON)
        change = blocks.feed_forward(g, normed, f"{head}.mlp.fc1", f"{head}.mlp.fc2", GELU)
        return g.op("LpNormalization", g.op("Add", x, change), axis=-1)

    vector = embed(blocks.sized_attention(g, query, keys, values, sizes))
    regions = embed(values)
    return [vector, regions]


def _vision(g: Graph) -> list[str]:
    x = blocks.patch_embedding(g, "vision_model.embeddings.patch_embedding", SIDE, MEAN, STD)
    x = g.op("Add", x, g.tensor("vision_model.embeddings.position_embedding.weight"))
    x, sizes = blocks.pre_norm_encoder(g, x, "vision_model", VISION, blocks.patch_count(SIDE))
    assert sizes
    tokens = g.norm(x, "vision_model.post_layernorm", EPSILON)
    return [*_pool(g, tokens, sizes), tokens]


def _text(g: Graph) -> list[str]:
    ids = g.input("ids", np.int64, None, TEXT_LENGTH)
    x = g.op("Lookup", g.tensor("text_model.embeddings.token_embedding.weight"), ids)
    x = g.op("Add", x, g.tensor("text_model.embeddings.position_embedding.weight"))
    x, _ = blocks.pre_norm_encoder(g, x, "text_model", TEXT)
    last = g.norm(g.take(x, [TEXT_LENGTH - 1], axis=1), "text_model.final_layer_norm", EPSILON)
    vector = g.reshape(g.linear(last, "text_model.head"), 0, -1)
    return [g.op("LpNormalization", vector, axis=-1)]


class Siglip:
    def __init__(self, device: str | None = None) -> None:
        device = choose_device(device)
        self.version = f"siglip {SIGLIP.version()} {EXPORT_VERSION} {device}"
        self.vision = Network("siglip-vision", SIGLIP, _vision, device, batched="pixels")
        self.text = Network("siglip-text", SIGLIP, _text, device, batched="ids")

    def encode_photo(self, photo: Photo) -> EncodedPhoto:
        pixels = photo.square(SIDE)
        vector, regions, tokens = self.vision(pixels=pixels[None])
        return EncodedPhoto(pixels, vector[0, 0], regions[0], tokens[0])

    def encode(self, photos: Sequence[Photo]) -> np.ndarray:
        """Their vectors (photos, 768)."""
        return np.stack(parallel(lambda photo: self.encode_photo(photo).vector, photos))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(SIGLIP.file("tokenizer.json")))
        tokenizer.enable_truncation(TEXT_LENGTH)
        tokenizer.enable_padding(pad_id=PAD_TOKEN, pad_token="</s>", length=TEXT_LENGTH)
        return tokenizer

    def encode_text(self, phrases: list[str]) -> np.ndarray:
        """Unit vectors (phrases, 768). The text tower only knows lower case, padded to 64 tokens."""
        encodings = self._tokenizer.encode_batch([phrase.lower() for phrase in phrases])
        vectors = parallel(lambda encoding: self.text(ids=np.array([encoding.ids]))[0], encodings)
        return np.concatenate(vectors)
