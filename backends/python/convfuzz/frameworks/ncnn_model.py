"""Writes a problem as an ncnn network. Parameter numbers are from ncnn's operators.md."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from convfuzz.problem import BATCH_NORM_EPSILON, Geometry, Pad, Problem, Step
from convfuzz.tensor import Array

_MAGIC = 7767517
_ARRAY = -23300  # An array's parameter number counts down from here.
_RAW_FLOATS = bytes(4)  # The tag before a weight that is stored as float32.
_NAMED_PADDING = {"same": -233, "same_upper": -233, "same_lower": -234}
_PAD_TYPES = {"zeros": 0, "replicate": 1, "reflect": 2}
# Each field's parameter number on the width, height and depth axes.
_AXIS_PARAMETERS = {
    "kernel": (1, 11, 21),
    "dilation": (2, 12, 22),
    "stride": (3, 13, 23),
    "pad_begin": (4, 14, 24),
    "pad_end": (15, 16, 17),
}

CONV_LAYER = "conv"


class NcnnModel:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._layers: list[tuple[str, str, Sequence[str], Sequence[str], dict[int, object]]] = []
        self.weights = b""
        self.feeds: dict[str, list[Array]] = {}  # For each input blob, its array in each run.

        x = self._feed("x", [tensor.real() for tensor in problem.inputs])
        for pad in problem.before:
            x = self._add("Padding", [x], _pad_parameters(pad))
        x = self._convolve(x)
        seen = []
        for index, step in enumerate(problem.then):
            if step.op == "second_consumer":
                self._layers.append(("Split", f"split{index}", [x], [f"{x}_on", f"{x}_out"], {}))
                seen.append(f"{x}_out")
                x = f"{x}_on"
            else:
                x = self._apply(f"then{index}", step, x)
        self.outputs = [x, *seen]

    def param(self) -> str:
        blobs = sum(len(outputs) for _, _, _, outputs, _ in self._layers)
        lines = [str(_MAGIC), f"{len(self._layers)} {blobs}"]
        for kind, name, inputs, outputs, parameters in self._layers:
            values = (f"{number}={value}" for number, value in parameters.items())
            counts = (str(len(inputs)), str(len(outputs)))
            lines.append(" ".join([kind, name, *counts, *inputs, *outputs, *values]))
        return "\n".join(lines) + "\n"

    def _add(
        self, kind: str, inputs: Sequence[str], parameters: dict[int, object], name: str = ""
    ) -> str:
        name = name or f"layer{len(self._layers)}"
        self._layers.append((kind, name, inputs, [name], parameters))
        return name

    def _feed(self, name: str, arrays: list[Array]) -> str:
        self.feeds[name] = arrays
        return self._add("Input", [], {}, name)

    def _store(self, *arrays: Array) -> None:
        self.weights += b"".join(array.astype(np.float32).tobytes() for array in arrays)

    def _conv_parameters(self, conv: Geometry, weight: Array) -> dict[int, object]:
        parameters: dict[int, object] = {0: conv.out_channels, 6: weight.size}
        for field, numbers in _AXIS_PARAMETERS.items():
            parameters.update(zip(numbers, reversed(conv.each(field))))
        if conv.groups > 1:
            parameters[7] = conv.groups
        self.weights += _RAW_FLOATS
        self._store(weight)
        return parameters

    def _convolve(self, x: str) -> str:
        problem, conv = self._problem, self._problem.conv
        weight = problem.real_weight()
        if problem.transposed:
            # Within each group, ncnn keeps output channels outermost.
            weight = weight.reshape(conv.groups, -1, *weight.shape[1:]).swapaxes(1, 2)
        parameters = self._conv_parameters(conv, weight)
        padding = problem.case.get("padding")
        if problem.transposed:
            parameters.update(zip((18, 19, 20), reversed(conv.each("output_padding"))))
        elif isinstance(padding, str) and padding in _NAMED_PADDING:
            for field in ("pad_begin", "pad_end"):
                numbers = _AXIS_PARAMETERS[field][: problem.rank]
                parameters.update(dict.fromkeys(numbers, _NAMED_PADDING[padding]))
        if problem.bias:
            parameters[5] = 1
            self._store(problem.bias.real())
        return self._add(layer_type(conv, problem.transposed), [x], parameters, CONV_LAYER)

    def _apply(self, name: str, step: Step, x: str) -> str:
        kind, _, _, _, before = self._layers[-1]
        if step.bounds and "onvolution" in kind and 9 not in before:
            # Fused, as ncnnoptimize and pnnx leave it.
            low, high = step.bounds
            before.update(
                {9: 1} if step.op == "relu" else {9: 3, _ARRAY - 10: f"2,{low:e},{high:e}"}
            )
            return x
        if step.op == "relu":
            return self._add("ReLU", [x], {})
        if step.bounds:
            return self._add("Clip", [x], dict(enumerate(f"{bound:e}" for bound in step.bounds)))
        operands = [operand.real() for operand in step.operands]
        if step.conv:
            parameters = self._conv_parameters(step.conv, operands[0])
            return self._add(layer_type(step.conv, transposed=False), [x], parameters)
        if step.op == "residual_add":
            return self._add("BinaryOp", [x, self._feed(name, operands)], {})
        channels = len(operands[0])
        if step.op == "channel_add":
            self._store(operands[0])
            shape = {1: {0: 1, 1: channels}, 2: {0: 1, 1: 1, 2: channels}}
            sizes = shape.get(self._problem.rank, {0: 1, 1: 1, 11: 1, 2: channels})
            return self._add("BinaryOp", [x, self._add("MemoryData", [], dict(sizes))], {})
        gamma, beta, mean, variance = operands
        self._store(gamma, mean, variance, beta)
        return self._add("BatchNorm", [x], {0: channels, 1: f"{BATCH_NORM_EPSILON:e}"})


def layer_type(conv: Geometry, transposed: bool) -> str:
    kind = "Deconvolution" if transposed else "Convolution"
    return kind + "DepthWise" * (conv.groups > 1) + {1: "1D", 2: "", 3: "3D"}[len(conv.axes)]


def _pad_parameters(pad: Pad) -> dict[int, object]:
    parameters: dict[int, object] = {4: _PAD_TYPES[pad.mode]}
    for numbers, amounts in zip(((2, 3), (0, 1), (7, 8)), reversed(pad.padding)):
        parameters.update(zip(numbers, amounts))
    return parameters
