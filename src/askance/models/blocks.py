"""The transformer blocks that SigLIP, MiniLM, BLIP and OWL-ViT share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from askance.runtime.graph import Graph

BERT_EPSILON = 1e-12
# The base size of ViT and BERT. MiniLM is narrower and shallower, with as many heads.
WIDTH = 768
LAYERS = 12
HEADS = 12
HEAD_WIDTH = WIDTH // HEADS
PATCH_SIDE = 16
CHANNELS = 3
# CLIP's normalisation of pixels, which BLIP and OWL-ViT took over.
CLIP_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
CLIP_STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)
QUICK_GELU_SLOPE = 1.702


@dataclass(frozen=True)
class Tower:
    """What sets one pre-norm transformer apart from another."""

    epsilon: float
    gelu: str  # "none" for the exact one, "tanh" or "quick"
    merges: Mapping[int, int] = field(default_factory=dict)  # from a layer to the tokens left after it
    one_qkv: bool = False  # whether the query, key and value matrices are stored as one, as BLIP's are
    heads: int = HEADS
    causal: bool = False


def patch_count(side: int) -> int:
    return (side // PATCH_SIDE) ** 2


def embed_patches(
    g: Graph, patches: str, weight: np.ndarray, bias: np.ndarray, mean: np.ndarray, std: np.ndarray
) -> str:
    """Each patch is a row of pixels from 0 to 255. Their normalisation is folded into the convolution's weights."""
    weight = weight.transpose(0, 2, 3, 1) / std  # (out, row, column, channel)
    bias = bias - (weight * mean).sum((1, 2, 3))
    matrix = (weight / 255).reshape(len(bias), -1).T.astype(np.float32)
    return g.op("Add", g.op("MatMul", patches, matrix), bias.astype(np.float32))


def with_class_token(g: Graph, patches: str, embedding: np.ndarray) -> str:
    zeros = g.op("Mul", g.take(patches, [0], axis=1), 0.0)  # gives the class token the batch's size
    return g.op("Concat", g.op("Add", zeros, embedding), patches, axis=1)


def patch_embedding(g: Graph, key: str, side: int, mean: np.ndarray, std: np.ndarray) -> str:
    """Takes uint8 pixels (batch, side, side, 3)."""
    grid = side // PATCH_SIDE
    pixels = g.to_float(g.input("pixels", np.uint8, None, side, side, CHANNELS))
    patches = g.reshape(pixels, 0, grid, PATCH_SIDE, grid, PATCH_SIDE * CHANNELS)
    patches = g.transpose(patches, 0, 1, 3, 2, 4)
    patches = g.reshape(patches, 0, patch_count(side), PATCH_SIDE * PATCH_SIDE * CHANNELS)
    return embed_patches(g, patches, g.tensor(f"{key}.weight"), g.tensor(f"{key}.bias"), mean, std)


def merge_tokens(g: Graph, x: str, keys: str, sizes: str | None, count: int, keep: int) -> tuple[str, str]:
    """Averages the most alike tokens until `keep` of `count` remain (Bolya et al. 2023, token merging).

    `sizes` (batch, count, 1) says how many patches each token stands for.
    """
    sources = range(1, count, 2)
    targets = range(0, count, 2)
    unit_keys = g.op("LpNormalization", keys, axis=-1)
    target_keys = g.take(unit_keys, targets, axis=1)
    source_keys = g.take(unit_keys, sources, axis=1)
    similarity = g.op("MatMul", target_keys, g.transpose(source_keys, 0, 2, 1))

    # Each source joins its most similar target, except the few that are least like any.
    best, partner = g.op_with_outputs("TopK", 2, similarity, np.array([1]), axis=1, largest=1)  # (batch, 1, sources)
    _, distinct = g.op_with_outputs("TopK", 2, best, np.array([keep - len(targets)]), axis=2, largest=0)
    kept = g.to_float(g.op("Equal", g.transpose(distinct, 0, 2, 1), np.arange(len(sources))))
    joined = g.to_float(g.op("Equal", partner, np.arange(len(targets))[:, None]))
    is_kept = g.op("ReduceSum", kept, np.array([1]))
    joined = g.op("Mul", joined, g.op("Sub", 1.0, is_kept))

    # The merge is one matrix (batch, keep, count), with the targets' rows first.
    from_sources = g.op("MatMul", g.op("Concat", joined, kept, axis=1), np.eye(count, dtype=np.float32)[sources])
    from_targets = np.zeros((keep, count), np.float32)
    from_targets[range(len(targets)), targets] = 1
    weights = g.op("Add", from_sources, from_targets)
    if sizes:
        weights = g.op("Mul", weights, g.transpose(sizes, 0, 2, 1))
    sizes = g.op("ReduceSum", weights, np.array([2]))
    return g.op("MatMul", g.op("Div", weights, sizes), x), sizes


def sized_attention(g: Graph, query: str, key: str, value: str, sizes: str) -> str:
    """Attention in which a merged token counts once for each of its patches."""
    query = g.transpose(g.reshape(query, 0, 0, HEADS, HEAD_WIDTH), 0, 2, 1, 3)
    key = g.transpose(g.reshape(key, 0, 0, HEADS, HEAD_WIDTH), 0, 2, 3, 1)
    value = g.transpose(g.reshape(value, 0, 0, HEADS, HEAD_WIDTH), 0, 2, 1, 3)
    log_sizes = g.reshape(g.op("Log", sizes), 0, 1, 1, -1)
    scores = g.op("Mul", g.op("MatMul", query, key), HEAD_WIDTH**-0.5)
    weights = g.op("Softmax", g.op("Add", scores, log_sizes), axis=-1)
    attended = g.op("MatMul", weights, value)
    return g.reshape(g.transpose(attended, 0, 2, 1, 3), 0, 0, -1)


def feed_forward(g: Graph, x: str, first: str, second: str, gelu: str) -> str:
    x = g.linear(x, first)
    hidden = g.op("QuickGelu", x, alpha=QUICK_GELU_SLOPE) if gelu == "quick" else g.op("Gelu", x, approximate=gelu)
    return g.op("SpikyDense", hidden, g.tensor(f"{second}.weight").T, g.tensor(f"{second}.bias"))


def pre_norm_encoder(g: Graph, x: str, key: str, tower: Tower, count: int = 0) -> tuple[str, str | None]:
    """ViT. A tower that merges needs the `count` of its tokens, and gives their sizes too."""
    in_projections = ["qkv"] if tower.one_qkv else ["q_proj", "k_proj", "v_proj"]
    out_projection = "projection" if tower.one_qkv else "out_proj"
    sizes = None
    for index in range(LAYERS):
        layer = f"{key}.encoder.layers.{index}"
        weight = np.concatenate([g.tensor(f"{layer}.self_attn.{part}.weight") for part in in_projections])
        bias = np.concatenate([g.tensor(f"{layer}.self_attn.{part}.bias") for part in in_projections])
        projected = g.dense(g.norm(x, f"{layer}.layer_norm1", tower.epsilon), weight, bias)
        query, keys, value = g.op_with_outputs("Split", 3, projected, axis=-1, num_outputs=3)
        if sizes:
            attended = sized_attention(g, query, keys, value, sizes)
        else:
            attended = g.attention(query, keys, value, tower.heads, tower.causal)
        x = g.op("Add", x, g.linear(attended, f"{layer}.self_attn.{out_projection}"))
        if index in tower.merges:
            x, sizes = merge_tokens(g, x, keys, sizes, count, tower.merges[index])
            count = tower.merges[index]
        normed = g.norm(x, f"{layer}.layer_norm2", tower.epsilon)
        x = g.op("Add", x, feed_forward(g, normed, f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", tower.gelu))
    return x, sizes


def bert_encoder(
    g: Graph,
    key: str,
    layers: int,
    causal: bool = False,
    cross: Callable[[str, str], str] | None = None,
    segmented: bool = False,
) -> str:
    """BERT over unpadded `ids`, `positions` and, if `segmented`, `segments`.

    `cross(x, key)` attends to something else in each layer.
    """
    ids = g.input("ids", np.int64, None, None)
    positions = g.input("positions", np.int64, None)
    words = g.op("Lookup", g.tensor(f"{key}embeddings.word_embeddings.weight"), ids)
    position_table = g.tensor(f"{key}embeddings.position_embeddings.weight")
    segment_key = f"{key}embeddings.token_type_embeddings.weight"
    if segmented:
        words = g.op("Add", words, g.op("Gather", g.tensor(segment_key), g.input("segments", np.int64, None), axis=0))
    elif cross is None:  # BLIP's BERT has no segment embedding
        position_table = position_table + g.tensor(segment_key)[0]
    x = g.op("Add", words, g.op("Gather", position_table, positions, axis=0))
    x = g.norm(x, f"{key}embeddings.LayerNorm", BERT_EPSILON)

    def add_and_norm(x: str, change: str, key: str) -> str:
        return g.norm(g.op("Add", x, change), f"{key}.LayerNorm", BERT_EPSILON)

    for index in range(layers):
        layer = f"{key}encoder.layer.{index}"
        query, keys, value = (g.linear(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        change = g.linear(g.attention(query, keys, value, HEADS, causal), f"{layer}.attention.output.dense")
        x = add_and_norm(x, change, f"{layer}.attention.output")
        if cross:
            change = g.linear(cross(x, f"{layer}.crossattention.self"), f"{layer}.crossattention.output.dense")
            x = add_and_norm(x, change, f"{layer}.crossattention.output")
        change = feed_forward(g, x, f"{layer}.intermediate.dense", f"{layer}.output.dense", gelu="none")
        x = add_and_norm(x, change, f"{layer}.output")
    return x
