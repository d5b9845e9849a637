"""Writes a problem as a function of TensorFlow's `tf.nn` operators."""

from __future__ import annotations

from typing import Any

from convfuzz.backend import Refusal
from convfuzz.expression import imported, quoted
from convfuzz.frameworks.array_graph import TYPES, ArrayGraph, Orders, channels_last
from convfuzz.frameworks.programs import tensorflow as program
from convfuzz.problem import BATCH_NORM_EPSILON, Geometry, Problem, Step

_TF = imported("tensorflow", "tf")
_PAD_MODES = {"zeros": "CONSTANT", "reflect": "REFLECT"}


class TensorFlowGraph(ArrayGraph):
    def __init__(self, problem: Problem, api: str) -> None:
        self._api = api
        self.dtype = TYPES.get(problem.dtype, "float32")
        first = list(range(problem.rank + 2))
        order = first if "layout=channels_first" in problem.traits else channels_last(problem.rank)
        self._format = "".join(("NC" + "DHW"[-problem.rank :])[axis] for axis in order)
        super().__init__(problem, Orders(order, [*first[2:], 1, 0], order))

    @property
    def shapes(self) -> program.Shapes:
        """Of the feeds, with None for a size that changes between runs."""
        each = (zip(*(array.shape for array in arrays)) for arrays in self.feeds.values())
        return [[sizes[0] if len(set(sizes)) == 1 else None for sizes in axes] for axes in each]

    def constant(self, array: Any, dtype: str) -> Any:
        tensor = _TF.constant(array)
        return tensor if self.dtype == "float32" else _TF.cast(tensor, self.dtype)

    def pad(self, x: Any, mode: str, amounts: list[list[int]]) -> Any:
        return _TF.pad(x, amounts, _PAD_MODES[mode])

    def convolve(self, x: Any, weight: Any) -> Any:
        problem, conv, padding = self.problem, self.problem.conv, self._padding()
        self._refuse_other_meanings()
        stride, dilation = self._spelled("stride"), self._spelled("dilation")
        if self._api == "convolution":
            return _TF.nn.convolution(x, weight, None, padding, self._format, conv.each("dilation"))
        if self._api == "depthwise":
            weight = _TF.reshape(weight, [*conv.each("kernel"), conv.in_channels, -1])
            stride, dilation = self._on_all_axes(conv.each("stride"), 1), conv.each("dilation")
            return _TF.nn.depthwise_conv2d(x, weight, stride, padding, self._format, dilation)
        if not problem.transposed:
            if problem.invalid and "weight" in problem.gradients and problem.rank > 1:
                self._backward_alone(x, weight, padding)
            op = getattr(_TF.nn, f"conv{problem.rank}d")
            return op(x, weight, stride, padding, self._format, dilation)
        if any(a.output_padding >= a.stride for a in conv.axes):
            raise Refusal("inexpressible", "the output shape must convolve to the input's")
        factors = [1, 0, *conv.each("stride")]
        addends = [0, conv.out_channels]
        for a in conv.axes:
            span = a.dilation * (a.kernel - 1) + 1
            addends.append(span - a.stride + a.output_padding - a.pad_begin - a.pad_end)
        shape = quoted(program.output_shape)(x, self._ordered(factors), self._ordered(addends))
        if "output_padding" in problem.invalid:  # It has too few axes, or too many.
            sizes = [conv.axes[0].output] * len(self.problem.amounts("output_padding"))
            shape = self._on_all_axes(sizes, conv.out_channels)
        op = getattr(_TF.nn, f"conv{problem.rank}d_transpose")
        return op(x, weight, shape, stride, padding, self._format, dilation)

    def _backward_alone(self, x: Any, weight: Any, padding: object) -> None:
        """Gives the invalid arguments of a case with gradients to the backward operator too."""
        problem, conv = self.problem, self.problem.conv
        shape = [problem.case["inputs"][0][0], conv.out_channels, *conv.each("output")]
        name = {2: "Conv2DBackpropFilter", 3: "Conv3DBackpropFilterV2"}[problem.rank]
        backward = quoted(program.backward_alone)(
            getattr(_TF.raw_ops, name),
            x,
            weight,
            self._ordered(shape),
            strides=self._on_all_axes(self.problem.amounts("stride"), 1),
            padding=padding if isinstance(padding, str) else "VALID",
            data_format=self._format,
        )
        self.forward.do(backward)

    def convolve_again(self, x: Any, weight: Any, conv: Geometry) -> Any:
        if any(conv.each("pad_begin")):
            amounts = [[axis.pad_begin, axis.pad_end] for axis in conv.axes]
            x = self.pad(x, "zeros", self._on_all_axes(amounts, [0, 0]))
        return _TF.nn.convolution(x, weight, conv.each("stride"), "VALID", self._format)

    def add_bias(self, x: Any, bias: Any) -> Any:
        return _TF.nn.bias_add(x, bias, self._format)

    def apply(self, step: Step, x: Any, *operands: Any) -> Any:
        if step.op in ("relu", "relu6", "sigmoid"):
            return getattr(_TF.nn, step.op)(x)
        if step.op == "leaky_relu":
            return _TF.nn.leaky_relu(x, step.fields["slope"])
        if step.op == "hardswish":
            return quoted(program.hard_swish)(x)
        if step.op == "batch_norm":
            gamma, beta, mean, variance = operands
            return _TF.nn.batch_normalization(x, mean, variance, beta, gamma, BATCH_NORM_EPSILON)
        return _TF.clip_by_value(x, *step.bounds) if step.bounds else _TF.add(x, *operands)

    def _ordered(self, logical: list[Any]) -> list[Any]:
        return [logical[axis] for axis in self.orders.input]

    def _on_all_axes(self, spatial: list[Any], other: object) -> list[Any]:
        if self._format.startswith("NC"):
            return [other, other, *spatial]
        return [other, *spatial, other]

    def _spelled(self, name: str) -> object:
        problem = self.problem
        if problem.rank == 3 and not problem.transposed:  # It alone takes only the long form.
            amounts = self.problem.amounts(name)
            return self._on_all_axes(amounts * 3 if len(amounts) == 1 else amounts, 1)
        return problem.invalid.get(name, problem.case.get(name, 1))

    def _padding(self) -> object:
        if "padding" not in self.problem.invalid:
            if self.problem.case.get("padding") in ("same", "same_upper"):
                return "SAME"
            if "padded" not in self.problem.traits:
                return "VALID"
        return self._on_all_axes([list(pair) for pair in self.padding_pairs()], [0, 0])

    def _refuse_other_meanings(self) -> None:
        """Some calls that are malformed in a case's terms are right in TensorFlow's."""
        problem, axes = self.problem, self.problem.rank + 2
        x, weight = problem.inputs[0].values, problem.weight.values
        if x.ndim > axes:
            raise Refusal("inexpressible", "further axes of the input are batches")
        if any(len(self.problem.amounts(name)) == axes for name in ("stride", "dilation")):
            raise Refusal("inexpressible", "a list may have an amount for every axis")
        if x.ndim == weight.ndim == axes and weight.shape[1] and not problem.transposed:
            groups, rest = divmod(x.shape[1], weight.shape[1])
            if not rest and groups not in (0, problem.conv.groups):
                raise Refusal("inexpressible", "the groups follow from the shapes")
