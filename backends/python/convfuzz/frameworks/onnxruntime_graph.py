"""Reads the convolutions of the graph that ONNX Runtime's CPU provider makes of a model."""

from __future__ import annotations

import tempfile
from typing import NamedTuple

import onnx
import onnxruntime
from onnx import helper

from convfuzz.model.onnx_file import all_graphs

# For each operator, the inputs that have the types of its input and of its weight. Zero points
# stand in for the integer ones', since a saved graph does not list the types of its inner values.
_TYPED_INPUTS = {"QLinearConv": (2, 5), "ConvInteger": (2, 3)}
_FLOAT_INPUTS = (0, 1)


class ConvNode(NamedTuple):
    op: str
    # As numpy names them; empty for a value that another node computes.
    input: str
    weight: str
    kernel: str  # As in "CPU:nchwc.Conv".


def optimized_convs(model: bytes, level: onnxruntime.GraphOptimizationLevel) -> list[ConvNode]:
    """In the order in which they run.

    It takes a session of its own, because one that saves its graph manages memory otherwise.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        options.optimized_model_filepath = file.name
        onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        graph = onnx.load(file.name).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.input}
    types.update({tensor.name: tensor.data_type for tensor in graph.initializer})

    def type_of(node: onnx.NodeProto, operand: int) -> str:
        place = _TYPED_INPUTS.get(node.op_type, _FLOAT_INPUTS)[operand]
        name = node.input[place] if place < len(node.input) else ""
        return str(helper.tensor_dtype_to_np_dtype(types[name])) if name in types else ""

    return [
        ConvNode(
            node.op_type,
            type_of(node, 0),
            type_of(node, 1),
            f"CPU:{'nchwc.' * node.domain.endswith('nchwc')}{node.op_type}",
        )
        for inner in all_graphs(graph)
        for node in inner.node
        if "Conv" in node.op_type
    ]
