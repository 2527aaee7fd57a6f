"""The transformer blocks that SigLIP, MiniLM and BLIP share."""

from collections.abc import Callable, Mapping

import numpy as np

from askance.runtime.graph import Graph

BERT_EPSILON = 1e-12


def patch_embedding(g: Graph, key: str, side: int, mean: np.ndarray, std: np.ndarray) -> str:
    """Takes uint8 pixels (batch, side, side, 3). Their normalisation is folded into the weights."""
    grid = side // 16
    pixels = g.op("Cast", g.input("pixels", np.uint8, None, side, side, 3), to=1)
    patches = g.transpose(g.reshape(pixels, 0, grid, 16, grid, 48), 0, 1, 3, 2, 4)
    weight = g.tensor(f"{key}.weight").transpose(0, 2, 3, 1) / std  # (out, row, column, channel)
    bias = g.tensor(f"{key}.bias") - (weight * mean).sum((1, 2, 3))
    matrix = (weight / 255).reshape(len(bias), -1).T.astype(np.float32)
    return g.op("Add", g.op("MatMul", g.reshape(patches, 0, grid * grid, 768), matrix), bias.astype(np.float32))


def merge_tokens(g: Graph, x: str, keys: str, sizes: str | None, count: int, keep: int) -> tuple[str, str]:
    """Averages the most alike tokens until `keep` of `count` remain (Bolya et al. 2023, token merging).

    `sizes` (batch, count, 1) says how many patches each token stands for.
    """
    movers, stayers = range(1, count, 2), range(0, count, 2)
    unit = g.op("LpNormalization", keys, axis=-1)
    likeness = g.op("MatMul", g.take(unit, stayers, 1), g.transpose(g.take(unit, movers, 1), 0, 2, 1))
    best, partner = g.op_with_outputs("TopK", 2, likeness, np.array([1]), axis=1, largest=1)  # (batch, 1, movers)
    _, distinct = g.op_with_outputs("TopK", 2, best, np.array([keep - len(stayers)]), axis=2, largest=0)
    kept = g.op("Cast", g.op("Equal", g.transpose(distinct, 0, 2, 1), np.arange(len(movers))), to=1)
    joined = g.op("Cast", g.op("Equal", partner, np.arange(len(stayers))[:, None]), to=1)
    joined = g.op("Mul", joined, g.op("Sub", 1.0, g.op("ReduceSum", kept, np.array([1]))))
    spread = g.op("MatMul", g.op("Concat", joined, kept, axis=1), np.eye(count, dtype=np.float32)[movers])
    in_place = np.zeros((keep, count), np.float32)
    in_place[range(len(stayers)), stayers] = 1
    weights = g.op("Add", spread, in_place)  # (batch, keep, count)
    if sizes:
        weights = g.op("Mul", weights, g.transpose(sizes, 0, 2, 1))
    sizes = g.op("ReduceSum", weights, np.array([2]))
    return g.op("MatMul", g.op("Div", weights, sizes), x), sizes


def sized_attention(g: Graph, query: str, key: str, value: str, sizes: str | None) -> str:
    """Twelve heads of 64, in which a merged token counts once for each of its patches."""
    if not sizes:
        return g.attention(query, key, value, 12)
    query = g.transpose(g.reshape(query, 0, 0, 12, 64), 0, 2, 1, 3)
    key = g.transpose(g.reshape(key, 0, 0, 12, 64), 0, 2, 3, 1)
    value = g.transpose(g.reshape(value, 0, 0, 12, 64), 0, 2, 1, 3)
    bias = g.reshape(g.op("Log", sizes), 0, 1, 1, -1)
    scores = g.op("Add", g.op("Mul", g.op("MatMul", query, key), 0.125), bias)
    return g.reshape(g.transpose(g.op("MatMul", g.op("Softmax", scores, axis=-1), value), 0, 2, 1, 3), 0, 0, -1)


def feed_forward(g: Graph, x: str, first: str, second: str, gelu: str) -> str:
    hidden = g.op("Gelu", g.linear(x, first), approximate=gelu)
    return g.op("SpikyDense", hidden, g.tensor(f"{second}.weight").T, g.tensor(f"{second}.bias"))


def pre_norm_encoder(
    g: Graph, x: str, key: str, count: int, merges: Mapping[int, int], epsilon: float, gelu: str, fused: bool
) -> tuple[str, str | None]:
    """Twelve ViT layers. `merges` maps a layer to the tokens left after it; `fused` is BLIP's one qkv matrix."""
    sizes = None
    for index in range(12):
        layer = f"{key}.encoder.layers.{index}"
        parts = ["qkv"] if fused else ["q_proj", "k_proj", "v_proj"]
        weight, bias = (
            np.concatenate([g.tensor(f"{layer}.self_attn.{part}.{kind}") for part in parts])
            for kind in ("weight", "bias")
        )
        projected = g.dense(g.norm(x, f"{layer}.layer_norm1", epsilon), weight, bias)
        query, keys, value = g.op_with_outputs("Split", 3, projected, axis=-1, num_outputs=3)
        mixed = sized_attention(g, query, keys, value, sizes)
        x = g.op("Add", x, g.linear(mixed, f"{layer}.self_attn.{'projection' if fused else 'out_proj'}"))
        if index in merges:
            x, sizes = merge_tokens(g, x, keys, sizes, count, merges[index])
            count = merges[index]
        normed = g.norm(x, f"{layer}.layer_norm2", epsilon)
        x = g.op("Add", x, feed_forward(g, normed, f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", gelu))
    return x, sizes


def bert_encoder(
    g: Graph, key: str, layers: int, causal: bool = False, cross: Callable[[str, str], str] | None = None
) -> str:
    """BERT over unpadded `ids` and `positions`. `cross(x, key)` attends to something else in each layer."""
    words = g.op("Lookup", g.tensor(f"{key}embeddings.word_embeddings.weight"), g.input("ids", np.int64, None, None))
    places = g.tensor(f"{key}embeddings.position_embeddings.weight")
    if cross is None:  # BLIP's BERT has no segment embedding
        places = places + g.tensor(f"{key}embeddings.token_type_embeddings.weight")[0]
    x = g.op("Add", words, g.op("Gather", places, g.input("positions", np.int64, None), axis=0))
    x = g.norm(x, f"{key}embeddings.LayerNorm", BERT_EPSILON)

    def add_and_norm(x: str, change: str, key: str) -> str:
        return g.norm(g.op("Add", x, change), f"{key}.LayerNorm", BERT_EPSILON)

    for index in range(layers):
        layer = f"{key}encoder.layer.{index}"
        query, keys, value = (g.linear(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        mixed = g.linear(g.attention(query, keys, value, 12, causal), f"{layer}.attention.output.dense")
        x = add_and_norm(x, mixed, f"{layer}.attention.output")
        if cross:
            mixed = g.linear(cross(x, f"{layer}.crossattention.self"), f"{layer}.crossattention.output.dense")
            x = add_and_norm(x, mixed, f"{layer}.crossattention.output")
        change = feed_forward(g, x, f"{layer}.intermediate.dense", f"{layer}.output.dense", "none")
        x = add_and_norm(x, change, f"{layer}.output")
    return x
