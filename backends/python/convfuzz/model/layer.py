"""One convolution of a model as a case: its arguments, its tensors and its scales."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from convfuzz.frames import Json
from convfuzz.model import neighbours
from convfuzz.model.geometry import InexpressibleError, geometry
from convfuzz.model.graph import Graph, Node, Value
from convfuzz.tensor import Array

_FLOATS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
_BYTES = {"int8": "qint8", "uint8": "quint8"}
_CODES = {**_BYTES, "int16": "qint16"}


@dataclass
class Layer:
    name: str
    summary: str
    unchecked: str = ""  # Why there is no case.
    form: str = "operator"  # How an ONNX backend should spell it.
    shared: list[str] = field(default_factory=list)  # "input" and "output", if several read them.
    case: Json = field(default_factory=dict)
    tensors: dict[str, Value] = field(default_factory=dict)
    output: str = ""  # The value of the graph that the case's result is.
    output_type: str = ""


class _Coded(NamedTuple):
    """Names in the graph."""

    codes: str
    scale: str
    zero_point: str
    dequantizer: Node | None = None

    @classmethod
    def behind(cls, graph: Graph, name: str) -> _Coded | None:
        node = graph.producer(name, "DequantizeLinear")
        return cls(node.input(0), node.input(1), node.input(2), node) if node else None


def names_needed(graph: Graph, conv: Node) -> set[str]:
    """All whose values `cut` may ask for."""
    names = {*conv.inputs, *neighbours.names_needed(graph, conv)}
    for name in conv.inputs:
        if node := graph.producer(name, "DequantizeLinear") or graph.producer(name, "Pad"):
            names.update(node.inputs)
    return names - {""}


def cut(graph: Graph, conv: Node) -> Layer:
    layer = Layer(conv.name or conv.outputs[0], conv.op)
    try:
        _Cutter(graph, conv, layer).cut()
    except InexpressibleError as error:
        layer.unchecked = str(error)
    return layer


def _is_shared(graph: Graph, codes: str) -> bool:
    """Whether several operators read them, each through a DequantizeLinear or not."""
    names = [codes, *(n.outputs[0] for n in graph.readers[codes] if n.op == "DequantizeLinear")]
    uses = sum(len(graph.readers[name]) + graph.outputs.count(name) for name in names)
    return uses > len(names)


class _Cutter:
    def __init__(self, graph: Graph, conv: Node, layer: Layer) -> None:
        self._graph, self._conv, self._layer = graph, conv, layer
        self._case = layer.case
        self._scales: Json = {}

    def cut(self) -> None:
        graph, conv, layer = self._graph, self._conv, self._layer
        layer.output = conv.outputs[0]
        if conv.op == "QLinearConv":
            x, weight = (
                _Coded(conv.input(i), conv.input(i + 1), conv.input(i + 2)) for i in (0, 3)
            )
            self._quantized(x, weight)
            self._give("bias", conv.input(8))
            self._quantize_output(conv.input(6), conv.input(7))
        elif conv.op == "ConvInteger":
            x, weight = (_Coded(conv.input(i), "", conv.input(i + 2)) for i in (0, 1))
            self._quantized(x, weight)
            self._case["output_dtype"] = layer.output_type = "int32"
            self._scales.update(output_zero_point=0, output_scale=1)
        elif conv.op not in ("Conv", "ConvTranspose"):
            raise InexpressibleError(f"a case cannot hold a {conv.op}")
        elif (codes := _Coded.behind(graph, conv.input(0))) and (
            weights := _Coded.behind(graph, conv.input(1))
        ):
            self._between_quantizers(codes, weights)
        else:
            self._float()
        self._case["data"] = {"mode": "real", "full_range": bool(self._scales)}
        if self._scales:
            self._case["quantization"] = self._scales
        steps = [step["op"] for step in self._case.get("then", ())]
        layer.summary = ", ".join([layer.summary, *(f"then {step}" for step in steps)])

    def _known(self, name: str, role: str) -> Value:
        if value := self._graph.value(name):
            return value
        raise InexpressibleError(f"the shape of its {role} is not known")

    def _give(self, role: str, name: str) -> None:
        if name and role == "bias":
            self._case["bias"] = True
        if (value := self._graph.value(name)) and value.array is not None:
            self._layer.tensors[role] = value

    def _convolve(self, x_name: str, weight_name: str, types: dict[str, str]) -> Value:
        x, weight = self._known(x_name, "input"), self._known(weight_name, "weights")
        if x.dtype not in types:
            raise InexpressibleError(f"a case cannot have an input of {x.dtype} here")
        self._case.update(geometry(self._conv, x.shape, weight.shape), dtype=types[x.dtype])
        if self._graph.varies(weight_name):
            self._case["runtime_weights"] = True
        self._give("input.0", x_name)
        self._give("weight", weight_name)
        self._layer.summary += " {} of {} to {} channels, {}".format(
            *("x".join(map(str, sizes)) for sizes in (weight.shape[2:], x.shape)),
            self._case["out_channels"],
            types[x.dtype],
        )
        return x

    def _float(self) -> None:
        graph, conv, layer = self._graph, self._conv, self._layer
        x = self._convolve(conv.input(0), conv.input(1), _FLOATS)
        self._give("bias", conv.input(2))
        layer.output_type = x.dtype
        if pad := neighbours.pad_before(graph, conv):
            unpadded, self._case["before"] = pad[0], [pad[1]]
            self._case["inputs"] = [list(self._known(unpadded, "input").shape)]
            self._give("input.0", unpadded)
        self._follow(neighbours.steps_after(graph, conv, self._case["out_channels"]))

    def _follow(self, steps: list[neighbours.Step]) -> None:
        self._case["then"] = [step.spelled for step in steps]
        for index, step in enumerate(steps):
            self._layer.output = step.output
            for number, operand in enumerate(step.operands):
                self._layer.tensors[f"then.{index}.{number}"] = operand

    def _between_quantizers(self, x: _Coded, weight: _Coded) -> None:
        graph, conv, layer = self._graph, self._conv, self._layer
        layer.form = "qdq"
        layer.shared += ["input"] * _is_shared(graph, x.codes)
        self._quantized(x, weight)
        self._requantize_bias()
        self._follow(neighbours.clamps_after(graph, conv))
        # Some quantizers give each reader a QuantizeLinear of its own.
        readers = graph.readers[layer.output]
        is_stored = readers and all(node.op == "QuantizeLinear" for node in readers)
        if is_stored and layer.output not in graph.outputs:
            self._quantize_output(readers[0].input(1), readers[0].input(2))
            layer.output = readers[0].outputs[0]
            layer.shared += ["output"] * _is_shared(graph, layer.output)
        else:
            self._case["output_dtype"], layer.output_type = "f32", "float32"

    def _quantized(self, x: _Coded, weight: _Coded) -> None:
        self._convolve(x.codes, weight.codes, _CODES)
        stored = self._known(weight.codes, "weights").dtype
        attributes = weight.dequantizer.attributes if weight.dequantizer else {"axis": 0}
        if stored not in _BYTES or attributes.get("block_size"):
            blocks = " in blocks" if attributes.get("block_size") else ""
            raise InexpressibleError(f"a case cannot have weights of {stored}{blocks}")
        self._case["weight_dtype"] = _BYTES[stored]
        self._grid("input", x.scale, x.zero_point)
        self._grid("weight", weight.scale, weight.zero_point)
        self._scales["per_channel"] = per_channel = isinstance(
            self._scales.get("weight_scale"), list
        )
        axis = attributes.get("axis", 1) % len(self._case["inputs"][0])
        if per_channel and axis != (self._conv.op == "ConvTranspose"):
            raise InexpressibleError("its weights' scales do not run along the output channels")
        if per_channel and axis:
            self._scales["weight_scale"] *= self._case["groups"]

    def _grid(self, role: str, scale: str, zero_point: str) -> None:
        """One that could not be captured is left to the seed."""
        scales = self._graph.array(scale) if scale else np.ones(1)
        points = self._graph.array(zero_point) if zero_point else np.zeros(1)
        if points is not None:
            if np.unique(points).size != 1:
                raise InexpressibleError(f"its {role}'s zero points differ between channels")
            self._scales[f"{role}_zero_point"] = int(points.flat[0])
        if scales is None:
            return
        if role != "weight" and np.unique(scales).size != 1:
            raise InexpressibleError(f"its {role} has several scales")
        if not np.isfinite(scales).all():
            raise InexpressibleError(f"its {role} has a scale that is not finite")
        several = role == "weight" and scales.size > 1
        listed = scales.astype(np.float32).ravel().tolist()
        self._scales[f"{role}_scale"] = listed if several else listed[0]

    def _quantize_output(self, scale: str, zero_point: str) -> None:
        stored = self._known(zero_point, "output").dtype if zero_point else "uint8"
        if stored not in _CODES:
            raise InexpressibleError(f"a case cannot have an output of {stored}")
        self._case["output_dtype"], self._layer.output_type = _CODES[stored], stored
        self._grid("output", scale, zero_point)

    def _requantize_bias(self) -> None:
        """To whole products, as a runtime does that fuses the layer."""
        if not (name := self._conv.input(2)):
            return
        self._case["bias"] = True
        if not {"input_scale", "weight_scale"} <= self._scales.keys():
            return
        unit = self._scales["input_scale"] * np.array(self._scales["weight_scale"], np.float64)
        bias: Array | None = self._graph.array(name)
        if coded := _Coded.behind(self._graph, name):
            codes, scales, points = (self._graph.array(part) for part in coded[:3])
            is_plain = codes is not None and codes.dtype == np.int32 and not np.any(points)
            if is_plain and scales is not None and np.allclose(scales, unit, rtol=1e-6, atol=0):
                return self._give("bias", coded.codes)
        if bias is not None:
            products = np.clip(np.nan_to_num(np.rint(bias / unit)), -(2**31), 2**31 - 1)
            self._layer.tensors["bias"] = Value.of(products.astype(np.int32))
