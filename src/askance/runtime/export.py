"""Writes a `Graph` as an int8 ONNX file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from askance.runtime.graph import Graph

# Without VNNI, x86 sums pairs of uint8 × int8 products in 16 bits: weights past ±64 would overflow.
WEIGHT_LIMIT = 64
MICROSOFT_OPS = {"DynamicQuantizeMatMul", "MultiHeadAttention", "FastGelu"}


def _integers(matrix: np.ndarray, limit: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    scale = np.maximum(np.abs(matrix).max(axis, keepdims=True), 1e-12) / limit
    return np.round(matrix / scale).astype(np.int8), scale.astype(np.float32)


def _quantised(source: Graph) -> Graph:
    g = Graph(source.tensor, source.inputs, constants=dict(source.constants))
    renamed: dict[str, str] = {}
    for node in source.nodes:
        inputs = [renamed.get(name, name) for name in node.inputs]
        if node.op in ("Dense", "SpikyDense"):
            weight, scale = _integers(g.constants[inputs[1]], WEIGHT_LIMIT, 0)
            if node.op == "Dense":
                outputs = [g.op("DynamicQuantizeMatMul", inputs[0], weight, scale[0], "", inputs[2])]
            else:
                # A few tokens peak far above the rest after GELU, so each token gets its own scale.
                peak = g.op("Max", g.op("ReduceMax", inputs[0], np.array([-1])), 0.2)
                product = g.op(
                    "DynamicQuantizeMatMul", g.op("Mul", inputs[0], g.op("Div", 1.0, peak)), weight, scale[0]
                )
                outputs = [g.op("Add", g.op("Mul", product, peak), inputs[2])]
        elif node.op == "Lookup":
            rows, scale = _integers(g.constants[inputs[0]], 127, 1)
            picked = g.op("Cast", g.op("Gather", rows, inputs[1]), to=1)
            outputs = [g.op("Mul", picked, g.op("Gather", scale, inputs[1]))]
        elif node.op == "Gelu" and node.attributes["approximate"] == "tanh":
            outputs = [g.op("FastGelu", *inputs)]
        else:
            outputs = g.op_with_outputs(node.op, len(node.outputs), *inputs, **node.attributes)
        renamed.update(zip(node.outputs, outputs, strict=True))
    g.outputs = [renamed[name] for name in source.outputs]
    return g


def export(source: Graph, path: Path) -> None:
    g = _quantised(source)
    used = {name for node in g.nodes for name in node.inputs}
    graph = helper.make_graph(
        [
            helper.make_node(
                node.op,
                node.inputs,
                node.outputs,
                domain="com.microsoft" if node.op in MICROSOFT_OPS else "",
                **node.attributes,
            )
            for node in g.nodes
        ],
        path.stem,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in g.inputs.items()
        ],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in g.outputs],
        [numpy_helper.from_array(value, name) for name, value in g.constants.items() if name in used],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
