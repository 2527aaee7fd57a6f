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
EPSILON = 1e-6
# Merging late costs least: by then most tokens repeat a neighbour.
MERGES = {6: 140, 8: 88}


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
    weights = np.split(g.tensor(f"{head}.attention.in_proj_weight"), 3)
    biases = np.split(g.tensor(f"{head}.attention.in_proj_bias"), 3)
    probe = g.constant(g.tensor(f"{head}.probe") @ weights[0].T + biases[0])
    keys, values = g.dense(tokens, weights[1], biases[1]), g.dense(tokens, weights[2], biases[2])

    def embed(mixed: str) -> str:
        x = g.linear(mixed, f"{head}.attention.out_proj")
        change = blocks.feed_forward(
            g, g.norm(x, f"{head}.layernorm", EPSILON), f"{head}.mlp.fc1", f"{head}.mlp.fc2", "tanh"
        )
        return g.op("LpNormalization", g.op("Add", x, change), axis=-1)

    return [embed(blocks.sized_attention(g, probe, keys, values, sizes)), embed(values)]


def _vision(g: Graph) -> list[str]:
    half = np.full(3, 0.5, np.float32)
    x = blocks.patch_embedding(g, "vision_model.embeddings.patch_embedding", SIDE, half, half)
    x = g.op("Add", x, g.tensor("vision_model.embeddings.position_embedding.weight"))
    x, sizes = blocks.pre_norm_encoder(g, x, "vision_model", 196, MERGES, EPSILON, "tanh", fused=False)
    assert sizes
    tokens = g.norm(x, "vision_model.post_layernorm", EPSILON)
    return [*_pool(g, tokens, sizes), tokens]


def _text(g: Graph) -> list[str]:
    ids = g.input("ids", np.int64, None, TEXT_LENGTH)
    x = g.op("Lookup", g.tensor("text_model.embeddings.token_embedding.weight"), ids)
    x = g.op("Add", x, g.tensor("text_model.embeddings.position_embedding.weight"))
    x, _ = blocks.pre_norm_encoder(g, x, "text_model", TEXT_LENGTH, {}, EPSILON, "tanh", fused=False)
    last = g.norm(g.take(x, [TEXT_LENGTH - 1], 1), "text_model.final_layer_norm", EPSILON)
    return [g.op("LpNormalization", g.reshape(g.linear(last, "text_model.head"), 0, -1), axis=-1)]


class Siglip:
    def __init__(self, device: str | None = None) -> None:
        device = choose_device(device)
        self.version = f"siglip {SIGLIP.version()} {EXPORT_VERSION} {device}"
        self.vision = Network("siglip-vision", SIGLIP, _vision, device)
        self.text = Network("siglip-text", SIGLIP, _text, device)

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
        tokenizer.enable_padding(pad_id=1, pad_token="</s>", length=TEXT_LENGTH)
        return tokenizer

    def encode_text(self, phrases: list[str]) -> np.ndarray:
        """Unit vectors (phrases, 768). The text tower only knows lower case, padded to 64 tokens."""
        encodings = self._tokenizer.encode_batch([phrase.lower() for phrase in phrases])
        return np.concatenate(parallel(lambda encoding: self.text(ids=np.array([encoding.ids]))[0], encodings))
