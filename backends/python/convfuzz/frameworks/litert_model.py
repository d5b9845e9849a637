"""Writes a problem as a LiteRT flatbuffer, in channels-last order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from convfuzz.backend import Refusal
from convfuzz.frameworks.litert_source import model_source
from convfuzz.problem import Geometry, Problem, Step
from convfuzz.program.tensors import Tensors
from convfuzz.tensor import STORAGE, Array, Tensor

_Activation = schema.ActivationFunctionType
_ACTIVATIONS = {(0.0, np.inf): "RELU", (0.0, 6.0): "RELU6", (-1.0, 1.0): "RELU_N1_TO_1"}
_CURVES = {"leaky_relu": "LEAKY_RELU", "hardswish": "HARD_SWISH", "sigmoid": "LOGISTIC"}
# Operator codes beyond this need the newer of the schema's two fields.
_LAST_SHORT_CODE = 127


def channels_last(array: Array) -> Array:
    """There is no 1-D convolution: like the converter, give such a tensor a height of 1."""
    return np.ascontiguousarray(np.moveaxis(array[:, :, None] if array.ndim == 3 else array, 1, -1))


class LiteRtModel:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._model = schema.ModelT(version=3, operatorCodes=[], buffers=[schema.BufferT()])
        self._graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self._model.subgraphs = [self._graph]
        self._constants: list[Array] = []
        self.feeds: list[list[Array]] = []  # For each graph input, its array in each run.
        output = problem.output
        scales = (output.scale,) if output.dtype.startswith("q") else ()
        self._stored = Tensor(output.dtype, np.zeros(0), scales, output.zero_point)

        first = problem.inputs[0]
        x = self._feed(first, [channels_last(tensor.values) for tensor in problem.inputs])
        for pad in problem.before:
            x = self._pad(x, first, pad.mode, pad.padding)
        source, x = x, self._convolve(x)
        self.conv_op = self._last_op
        self.conv_operands = set(self._graph.operators[-1].inputs) - {source}
        seen = []
        for step in problem.then:
            if step.op == "second_consumer":
                seen.append(x)
            else:
                x = self._apply(step, x, may_fuse=x not in seen)
        self._graph.outputs = list(dict.fromkeys([x, *seen]))
        self.inputs: list[int] = self._graph.inputs
        self.outputs = [x, *seen]

    def serialize(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def source(self, tensors: Tensors) -> str:
        return model_source(self._model, self._constants, tensors)

    def _tensor(self, like: Tensor, shape: Sequence[int], axis: int = 0) -> int:
        storage = "int64" if like.values.dtype == np.int64 else STORAGE[like.dtype]
        tensor = schema.TensorT(list(shape), getattr(schema.TensorType, storage.upper()))
        tensor.name = f"tensor{len(self._graph.tensors)}"
        if like.scales:
            tensor.quantization = schema.QuantizationParametersT(
                scale=list(like.scales),
                zeroPoint=[like.zero_point] * len(like.scales),
                quantizedDimension=axis,
            )
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1

    def _constant(self, like: Tensor, values: Array, axis: int = 0) -> int:
        index = self._tensor(like, values.shape, axis)
        self._graph.tensors[index].buffer = len(self._model.buffers)
        self._constants.append(values)
        self._model.buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def _integers(self, values: Any) -> int:
        array = np.array(values, np.int32)
        return self._constant(Tensor.of(array), array)

    def _feed(self, like: Tensor, arrays: list[Array], axis: int = 0) -> int:
        self.feeds.append(arrays)
        self._graph.inputs.append(self._tensor(like, arrays[0].shape, axis))
        return int(self._graph.inputs[-1])

    def _shape(self, tensor: int) -> list[int]:
        return list(self._graph.tensors[tensor].shape)

    def _add(self, op: str, inputs: list[int], output: int, options: Any = None) -> int:
        code = getattr(schema.BuiltinOperator, op)
        self._model.operatorCodes.append(
            schema.OperatorCodeT(min(code, _LAST_SHORT_CODE), builtinCode=code)
        )
        operator = schema.OperatorT(len(self._model.operatorCodes) - 1, inputs, [output])
        if options:
            kind = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = options
        self._graph.operators.append(operator)
        self._last_op = op
        return output

    def _pad(self, x: int, like: Tensor, mode: str, padding: list[list[int]]) -> int:
        amounts = [[0, 0]] * (2 if len(padding) == 1 else 1) + padding + [[0, 0]]
        output = self._tensor(like, [size + sum(a) for size, a in zip(self._shape(x), amounts)])
        if mode == "zeros":
            return self._add("PAD", [x, self._integers(amounts)], output)
        options = schema.MirrorPadOptionsT(schema.MirrorPadMode.REFLECT)
        return self._add("MIRROR_PAD", [x, self._integers(amounts)], output, options)

    def _convolve(self, x: int) -> int:
        problem, bias = self._problem, self._problem.bias
        # Any other padding is zero, or the limits have refused it.
        same = problem.case.get("padding") in ("same", "same_upper")
        weights = (
            [problem.weight] * len(problem.inputs) if "runtime_weights" in problem.case else []
        )
        if problem.transposed:
            return self._transposed(x, same, weights)
        return self._forward(x, problem.conv, same, problem.weight, bias, weights)

    def _weight(self, weight: Tensor, values: Array, runs: Sequence[Tensor], axis: int = 0) -> int:
        values = np.ascontiguousarray(values)
        if runs:
            index = self._feed(weight, [values] * len(runs), axis)
        else:
            index = self._constant(weight, values, axis)
        if weight.dtype != "f16":
            return index
        return self._add("DEQUANTIZE", [index], self._tensor(self._stored, values.shape))

    def _bias(self, x: int, weight: Tensor, bias: Tensor | None, channels: int) -> int:
        """The kernels need a bias, so the converter gives a convolution without one zeros."""
        grid = self._graph.tensors[x].quantization
        if bias is None and grid:
            scales = tuple(float(np.float32(grid.scale[0] * scale)) for scale in weight.scales)
            bias = Tensor("int32", np.zeros(channels, np.int32), scales)
        elif bias is None:
            bias = Tensor.of(np.zeros(channels, np.float32))
        if self._problem.dtype == "qint16":
            bias = Tensor(bias.dtype, bias.values.astype(np.int64), bias.scales)
        return self._constant(bias, bias.values)

    def _forward(
        self,
        x: int,
        conv: Geometry,
        same: bool,
        weight: Tensor,
        bias: Tensor | None,
        runs: Sequence[Tensor] = (),
    ) -> int:
        values, axis = channels_last(weight.values), 0
        op, options = "CONV_2D", schema.Conv2DOptionsT()
        if len(conv.axes) == 3:
            op, options = "CONV_3D", schema.Conv3DOptionsT()
            values = np.moveaxis(values, 0, -1)
        elif conv.groups == conv.in_channels > 1:
            op, options = "DEPTHWISE_CONV_2D", schema.DepthwiseConv2DOptionsT()
            options.depthMultiplier = conv.out_channels // conv.groups
            values, axis = np.swapaxes(values, 0, 3), 3
        _set_window(options, conv, same)
        inputs = [x, self._weight(weight, values, runs, axis)]
        inputs.append(self._bias(x, weight, bias, conv.out_channels))
        output = self._tensor(self._stored, _output_shape(self._shape(x)[0], conv))
        return self._add(op, inputs, output, options)

    def _transposed(self, x: int, same: bool, runs: Sequence[Tensor]) -> int:
        problem, conv = self._problem, self._problem.conv
        if any(a.output_padding >= a.stride for each in problem.geometries for a in each.axes):
            raise Refusal("inexpressible", "the forward convolution must give the input's shape")
        values = channels_last(np.swapaxes(problem.weight.values, 0, 1))
        op, options = "TRANSPOSE_CONV", schema.TransposeConvOptionsT()
        if problem.rank == 3:
            op, options = "CONV_3D_TRANSPOSE", schema.Conv3DOptionsT()
            values = np.moveaxis(values, 0, -2)
        _set_window(options, conv, same)
        shapes = [
            np.array(_output_shape(len(tensor.values), geometry), np.int32)
            for tensor, geometry in zip(problem.inputs, problem.geometries)
        ]
        if np.ptp(shapes, axis=0).any():
            shape = self._feed(Tensor.of(shapes[0]), shapes)
        else:
            shape = self._integers(shapes[0])
        inputs = [shape, self._weight(problem.weight, values, runs), x]
        if problem.bias:
            inputs.append(self._bias(x, problem.weight, problem.bias, conv.out_channels))
        return self._add(op, inputs, self._tensor(self._stored, shapes[0].tolist()), options)

    def _apply(self, step: Step, x: int, may_fuse: bool) -> int:
        if step.conv:
            rank, amount = len(step.conv.axes), step.conv.axes[0].pad_begin
            if step.conv.groups > 1 and rank == 3:
                raise Refusal("inexpressible", "CONV_3D has no groups")
            x = self._pad(x, self._stored, "zeros", [[amount] * 2] * rank) if amount else x
            return self._forward(x, step.conv, False, step.operands[0], None)
        if step.bounds:
            return self._activate(x, step.bounds, may_fuse)
        if step.op in _CURVES:
            return self._curve(step, x)
        operand = step.operands[0]
        if step.op == "residual_add":
            addend = self._feed(operand, [channels_last(each.values) for each in step.operands])
        else:
            addend = self._constant(operand, operand.values)
        output = self._tensor(self._stored, self._shape(x))
        return self._add("ADD", [x, addend], output, schema.AddOptionsT(potScaleInt16=False))

    def _curve(self, step: Step, x: int) -> int:
        """In floats, as the converter leaves an operator that it is told not to quantize.

        On codes, LOGISTIC has a fixed output scale, and the other two are approximations.
        """
        floats, shape = Tensor("f32", np.zeros(0)), self._shape(x)
        if self._stored.scales:
            x = self._add("DEQUANTIZE", [x], self._tensor(floats, shape))
        is_leaky = step.op == "leaky_relu"
        options = schema.LeakyReluOptionsT(step.fields["slope"]) if is_leaky else None
        x = self._add(_CURVES[step.op], [x], self._tensor(floats, shape), options)
        if self._stored.scales:
            x = self._add("QUANTIZE", [x], self._tensor(self._stored, shape))
        return x

    def _activate(self, x: int, bounds: tuple[float, float], may_fuse: bool) -> int:
        options = self._graph.operators[-1].builtinOptions
        name = _ACTIVATIONS.get(bounds)
        if name and may_fuse and getattr(options, "fusedActivationFunction", None) == 0:
            options.fusedActivationFunction = getattr(_Activation, name)
            return x
        stored = self._stored
        for op, bound in zip(("MAXIMUM", "MINIMUM"), bounds):
            if bound == np.inf:
                continue
            if stored.scales:
                codes = np.iinfo(STORAGE[stored.dtype])
                bound = np.clip(
                    round(bound / stored.scales[0]) + stored.zero_point, codes.min, codes.max
                )
            limit = self._constant(stored, np.array([bound], STORAGE[stored.dtype]))
            x = self._add(op, [x, limit], self._tensor(stored, self._shape(x)))
        return x


def _output_shape(batch: int, conv: Geometry) -> list[int]:
    return [batch, *[1] * (len(conv.axes) == 1), *conv.each("output"), conv.out_channels]


def _set_window(options: Any, conv: Geometry, same: bool) -> None:
    options.padding = schema.Padding.SAME if same else schema.Padding.VALID
    options.strideH = 1
    for letter, axis in zip("WHD", reversed(conv.axes)):
        setattr(options, f"stride{letter}", axis.stride)
        setattr(options, f"dilation{letter}Factor", axis.dilation)
