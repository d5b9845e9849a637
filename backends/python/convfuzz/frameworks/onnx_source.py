"""Writes the statements that build an ONNX model from its text."""

from __future__ import annotations

import textwrap

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convfuzz.program.layout import WIDTH
from convfuzz.program.tensors import Tensors

_MOST_IN_TEXT = 10  # Elements of an integer constant, such as a Pad's amounts.


def model_source(model: onnx.ModelProto, tensors: Tensors) -> str:
    """Sets `model` to its bytes. Values that only the graph knows get shorter names."""
    graph = model.graph
    names = {value.name: value.name for value in (*graph.input, *graph.output)}
    in_text: list[str] = []  # With NUL for each space at which no line may break.
    arrays: list[str] = []
    for constant in graph.initializer:
        name = names[constant.name] = f"c{len(in_text) + len(arrays)}"
        array = numpy_helper.to_array(constant)
        is_small = not array.ndim or (array.dtype == np.int64 and array.size <= _MOST_IN_TEXT)
        if is_small and array.dtype != np.float16 and np.isfinite(array).all():
            values = ", ".join(map(str, array.ravel()))
            in_text.append(
                f"{_type(constant.data_type, list(array.shape))} {name}={{{values}}}".replace(
                    " ", "\0"
                )
            )
        else:
            arrays.append(f'onnx.numpy_helper.from_array({tensors.write(array)}, "{name}")')
    nodes: list[str] = []
    for node in graph.node:
        result = names.setdefault(node.output[0], f"v{len(nodes)}")
        attributes = ", ".join(map(_attribute, node.attribute))
        operator = node.op_type + f" <{attributes}> " * bool(attributes)
        nodes.append(f"    {result} = {operator}({', '.join(names[each] for each in node.input)})")
    signature = " => ".join(f"({', '.join(map(_value, e))})" for e in (graph.input, graph.output))
    constants = f" <{', '.join(in_text)}>" if in_text else ""
    head = f"graph {signature}{constants} {{"
    lines = [
        textwrap.fill(each, WIDTH, subsequent_indent=" " * 8).replace("\0", " ")
        for each in (head, *nodes)
    ]
    version = (
        f'<ir_version: {model.ir_version}, opset_import: ["": {model.opset_import[0].version}]>'
    )
    source = ["import onnx", f'proto = onnx.parser.parse_model("""{version}', *lines, '}""")']
    if arrays:
        source.append(f"proto.graph.initializer.extend([{', '.join(arrays)}])")
    return "\n".join([*source, "model = proto.SerializeToString()"])


def _type(element: int, shape: list[object]) -> str:
    name = onnx.TensorProto.DataType.Name(element).lower()
    return f"{name}[{','.join(map(str, shape))}]" if shape else name


def _value(value: onnx.ValueInfoProto) -> str:
    tensor = value.type.tensor_type
    dims = [
        d.dim_value if d.HasField("dim_value") else d.dim_param or "?" for d in tensor.shape.dim
    ]
    return f"{_type(tensor.elem_type, dims)} {value.name}"


def _attribute(attribute: onnx.AttributeProto) -> str:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, bytes):
        return f'{attribute.name}="{value.decode()}"'
    return f"{attribute.name}{': ints' * (value == [])}={value}".replace(", ", ",")
