"""Writes a problem as an ncnn network. Parameter numbers are from ncnn's operators.md."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import numpy as np

from convfuzz.backend import Grid, Quantization, StepGrids
from convfuzz.problem import BATCH_NORM_EPSILON, Geometry, Pad, Problem, Step
from convfuzz.program.tensors import Tensors
from convfuzz.tensor import Array, Tensor

_MAGIC = 7767517
_ARRAY = -23300  # An array's parameter number counts down from here.
_RAW_FLOATS = np.array(0, np.uint32)  # The tag before a weight that is stored as float32.
_INT8 = np.array(0x000D4B38, np.uint32)  # The tag before a weight that is stored as codes.
_REQUANTIZES = 100  # Added to `int8_scale_term`.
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
_ACTIVATIONS: dict[str, tuple[str, int, Sequence[float]]] = {
    "relu": ("ReLU", 1, []),
    "sigmoid": ("Sigmoid", 4, []),
    "hardswish": ("HardSwish", 6, [1 / 6, 0.5]),
}

CONV_LAYER = "conv"


class NcnnModel:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._layers: list[tuple[str, str, Sequence[str], Sequence[str], dict[int, object]]] = []
        self._weights: list[Array] = []
        self._stores_codes = problem.output.dtype == "qint8"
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
        self.outputs = [self._quantize(x) if self._stores_codes else x, *seen]

    def weights(self) -> bytes:
        return b"".join(array.tobytes() for array in self._weights)

    def weights_source(self, tensors: Tensors) -> str:
        arrays = ", ".join(tensors.write(array) for array in self._weights if array.size)
        return f'weights = b"".join(array.tobytes() for array in [{arrays}])'

    def param_source(self, _tensors: Tensors) -> str:
        lines = (" \\\n".join(textwrap.wrap(line, 96)) for line in self.param().splitlines())
        return "\n".join([f'param = b"""{next(lines)}', *lines, '"""'])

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
        self._weights += [array.astype(np.float32) for array in arrays]

    def _conv_parameters(
        self, conv: Geometry, weight: Tensor, bias: Tensor | None, input_scale: float
    ) -> dict[int, object]:
        """Stores the layer's tensors too."""
        parameters: dict[int, object] = {0: conv.out_channels, 6: weight.values.size}
        for field, numbers in _AXIS_PARAMETERS.items():
            parameters.update(zip(numbers, reversed(conv.each(field))))
        if conv.groups > 1:
            parameters[7] = conv.groups
        if weight.scales:
            self._weights += [_INT8, weight.values, np.zeros(-weight.values.size % 4, np.uint8)]
        else:
            self._weights.append(_RAW_FLOATS)
            self._store(weight.values)
        if bias:
            parameters[5] = 1
            self._store(bias.real())
        if weight.scales:
            # As ncnn2int8 writes them: codes per unit, for each output channel or else each group.
            parameters[8] = 1 if conv.groups > 1 else 2
            count = conv.groups if conv.groups > 1 else conv.out_channels
            self._store(1 / np.resize(weight.scales, count), np.array(1 / input_scale))
        return parameters

    def _requantize(self) -> bool:
        """Has the last layer give codes, as ncnn2int8 does between convolutions, if it can."""
        kind, _, _, _, parameters = self._layers[-1]
        if "Convolution" not in kind:
            return False
        parameters[8] = _REQUANTIZES + (1 if "DepthWise" in kind else 2)
        self._store(np.array(1 / self._problem.output.scale))
        return True

    def _quantize(self, x: str) -> str:
        if self._requantize():
            return x
        self._store(np.array(1 / self._problem.output.scale))
        return self._add("Quantize", [x], {0: 1})

    def _convolve(self, x: str) -> str:
        problem, conv = self._problem, self._problem.conv
        weight, (scale,) = problem.weight, problem.inputs[0].scales or (1,)
        if problem.transposed:
            # Within each group, ncnn keeps output channels outermost.
            values = weight.values.reshape(conv.groups, -1, *weight.values.shape[1:])
            weight = Tensor(weight.dtype, values.swapaxes(1, 2))
        parameters = self._conv_parameters(conv, weight, problem.bias, scale)
        padding = problem.case.get("padding")
        if problem.transposed:
            parameters.update(zip((18, 19, 20), reversed(conv.each("output_padding"))))
        elif isinstance(padding, str) and padding in _NAMED_PADDING:
            for field in ("pad_begin", "pad_end"):
                numbers = _AXIS_PARAMETERS[field][: problem.rank]
                parameters.update(dict.fromkeys(numbers, _NAMED_PADDING[padding]))
        return self._add(layer_type(conv, problem.transposed), [x], parameters, CONV_LAYER)

    def _apply(self, name: str, step: Step, x: str) -> str:
        kind, _, _, _, before = self._layers[-1]
        if activation := _activation(step):
            layer, number, arguments = activation
            texts = [f"{argument:.8e}" for argument in arguments]
            if "onvolution" not in kind or 9 in before:
                return self._add(layer, [x], dict(enumerate(texts)))
            before[9] = number  # Fused, as ncnnoptimize and pnnx leave it.
            if texts:
                before[_ARRAY - 10] = ",".join([str(len(texts)), *texts])
            return x
        if step.conv:
            if self._stores_codes:
                self._requantize()
            scale = self._problem.output.scale
            parameters = self._conv_parameters(step.conv, step.operands[0], None, scale)
            return self._add(layer_type(step.conv, transposed=False), [x], parameters)
        operands = [operand.real() for operand in step.operands]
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


def grids(problem: Problem) -> Quantization:
    """An int8 network takes floats, and rounds to -127..127 where a convolution reads a value."""

    def grid(*scales: float) -> Grid:
        return Grid(scales, 0, -127, 127)

    stored = grid(problem.output.scale) if problem.output.dtype == "qint8" else None
    steps = [
        StepGrids(stored, grid(*step.operands[0].scales)) if step.conv else StepGrids()
        for step in problem.then
    ]
    return Quantization(
        grid(*problem.inputs[0].scales), grid(*problem.weight.scales), stored, steps
    )


def _activation(step: Step) -> tuple[str, int, Sequence[float]] | None:
    """Its layer, its `activation_type` inside a convolution, and the arguments of either."""
    if step.op == "leaky_relu":
        return "ReLU", 2, [step.fields["slope"]]
    if step.bounds and step.op != "relu":
        return "Clip", 3, step.bounds
    return _ACTIVATIONS.get(step.op)


def layer_type(conv: Geometry, transposed: bool) -> str:
    kind = "Deconvolution" if transposed else "Convolution"
    return kind + "DepthWise" * (conv.groups > 1) + {1: "1D", 2: "", 3: "3D"}[len(conv.axes)]


def _pad_parameters(pad: Pad) -> dict[int, object]:
    parameters: dict[int, object] = {4: _PAD_TYPES[pad.mode]}
    for numbers, amounts in zip(((2, 3), (0, 1), (7, 8)), reversed(pad.padding)):
        parameters.update(zip(numbers, amounts))
    return parameters
