"""Writes the statements that build a LiteRT model with the schema's object API."""

from __future__ import annotations

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from convfuzz.program.tensors import Tensors, number
from convfuzz.tensor import Array

_ENUMS = {
    "type": "TensorType",
    "builtinOptionsType": "BuiltinOptions",
    "padding": "Padding",
    "fusedActivationFunction": "ActivationFunctionType",
}
# The first parameters of these constructors.
_UNNAMED = {
    "shape",
    "type",
    "opcodeIndex",
    "inputs",
    "outputs",
    "builtinOptionsType",
    "builtinOptions",
}
_ALWAYS = {"type", "opcodeIndex", "padding"}


def model_source(model: Any, constants: list[Array], tensors: Tensors) -> str:
    """Sets `model` to its bytes. `constants` are what its buffers hold, after the empty one."""
    (graph,) = model.subgraphs
    codes = [
        f"fb.OperatorCodeT({_member('BuiltinOperator', code.deprecatedBuiltinCode)})"
        if code.builtinCode == code.deprecatedBuiltinCode
        else _object(code, tensors)
        for code in model.operatorCodes
    ]
    arrays = ", ".join(tensors.write(array).replace(".copy()", "") for array in constants)
    lists = [
        ", ".join(_object(each, tensors) for each in own)
        for own in (graph.tensors, graph.operators)
    ]
    return "\n".join(
        [
            "import flatbuffers",
            "from ai_edge_litert import schema_py_generated as fb",
            f"tensors = [{lists[0]}]",
            f"operators = [{lists[1]}]",
            f"buffers = [fb.BufferT(list(array.tobytes())) for array in [{arrays}]]",
            f"graph = fb.SubGraphT(tensors, {graph.inputs}, {graph.outputs}, operators)",
            f"root = fb.ModelT(3, [{', '.join(codes)}], [graph], None, [fb.BufferT(), *buffers])",
            "builder = flatbuffers.Builder()",
            'builder.Finish(root.Pack(builder), b"TFL3")',
            "model = bytes(builder.Output())",
        ]
    )


def _member(enum: str, value: int) -> str:
    members = vars(getattr(schema, enum))
    return f"fb.{enum}.{next(name for name in members if members[name] == value)}"


def _object(thing: Any, tensors: Tensors) -> str:
    """A call of its constructor, without what has its default, or is only a name."""
    defaults, arguments = vars(type(thing)()), []
    for key, default in defaults.items():
        value = getattr(thing, key)
        if key == "name" or (value == default and key not in _ALWAYS):
            continue
        if key in _ENUMS:
            source = _member(_ENUMS[key], value)
        elif key in ("scale", "zeroPoint"):
            array = np.array(value, np.float32 if key == "scale" else np.int64)
            source = (
                tensors.literal(array) if len(value) > 4 else f"[{', '.join(map(number, array))}]"
            )
        else:
            source = _object(value, tensors) if hasattr(value, "Pack") else repr(value)
        arguments.append(source if key in _UNNAMED else f"{key}={source}")
    return f"fb.{type(thing).__name__}({', '.join(arguments)})"
