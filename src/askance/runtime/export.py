"""Writes a `Graph` as an int8 ONNX file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from askance.runtime.graph import Graph, Node

# Without VNNI, x86 sums pairs of uint8 × int8 products in 16 bits: weights past ±64 would overflow.
WEIGHT_LIMIT = 64
EMBEDDING_LIMIT = 127  # embeddings are only looked up, so they can use all of int8
MIN_WEIGHT_PEAK = 1e-12  # a row of zeros must not give a scale of zero
MIN_TOKEN_PEAK = 0.2  # GELU goes down to -0.17, so a token divided by this stays above -1
MICROSOFT_DOMAIN = "com.microsoft"
MICROSOFT_OPS = {"DynamicQuantizeMatMul", "MultiHeadAttention", "FastGelu", "QuickGelu"}
OPSETS = {"": 20, MICROSOFT_DOMAIN: 1}
IR_VERSION = 9


def _integers(matrix: np.ndarray, limit: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    peak = np.maximum(np.abs(matrix).max(axis, keepdims=True), MIN_WEIGHT_PEAK)
    scale = peak / limit
    return np.round(matrix / scale).astype(np.int8), scale.astype(np.float32)


def _dense(g: Graph, x: str, weight: str, bias: str) -> str:
    integers, scale = _integers(g.constants[weight], WEIGHT_LIMIT, axis=0)
    no_zero_point = ""
    return g.op("DynamicQuantizeMatMul", x, integers, scale[0], no_zero_point, bias)


def _spiky_dense(g: Graph, x: str, weight: str, bias: str) -> str:
    """A few tokens peak far above the rest after GELU, so each token gets its own scale."""
    integers, scale = _integers(g.constants[weight], WEIGHT_LIMIT, axis=0)
    peak = g.op("Max", g.op("ReduceMax", x, np.array([-1])), MIN_TOKEN_PEAK)
    scaled = g.op("Mul", x, g.op("Div", 1.0, peak))
    product = g.op("DynamicQuantizeMatMul", scaled, integers, scale[0])
    return g.op("Add", g.op("Mul", product, peak), bias)


def _lookup(g: Graph, table: str, ids: str) -> str:
    integers, scale = _integers(g.constants[table], EMBEDDING_LIMIT, axis=1)
    rows = g.to_float(g.op("Gather", integers, ids))
    return g.op("Mul", rows, g.op("Gather", scale, ids))


def _quantised(source: Graph) -> Graph:
    g = Graph(source.tensor, source.inputs, constants=dict(source.constants))
    renamed: dict[str, str] = {}
    for node in source.nodes:
        inputs = [renamed.get(name, name) for name in node.inputs]
        if node.op == "Dense":
            outputs = [_dense(g, *inputs)]
        elif node.op == "SpikyDense":
            outputs = [_spiky_dense(g, *inputs)]
        elif node.op == "Lookup":
            outputs = [_lookup(g, *inputs)]
        elif node.op == "Gelu" and node.attributes["approximate"] == "tanh":
            outputs = [g.op("FastGelu", *inputs)]
        else:
            outputs = g.op_with_outputs(node.op, len(node.outputs), *inputs, **node.attributes)
        renamed.update(zip(node.outputs, outputs, strict=True))
    g.outputs = [renamed[name] for name in source.outputs]
    return g


def _onnx_node(node: Node) -> onnx.NodeProto:
    domain = MICROSOFT_DOMAIN if node.op in MICROSOFT_OPS else ""
    return helper.make_node(node.op, node.inputs, node.outputs, domain=domain, **node.attributes)


def export(source: Graph, path: Path) -> None:
    g = _quantised(source)
    nodes = [_onnx_node(node) for node in g.nodes]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in g.inputs.items()
    ]
    outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in g.outputs]
    used = {name for node in g.nodes for name in node.inputs}
    constants = [numpy_helper.from_array(value, name) for name, value in g.constants.items() if name in used]
    graph = helper.make_graph(nodes, path.stem, inputs, outputs, constants)
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    del constants  # the graph has its own copy of these, which are most of the memory
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), path)
