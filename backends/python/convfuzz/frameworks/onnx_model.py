"""Writes a problem as an ONNX model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convfuzz.backend import Options, Refusal
from convfuzz.problem import BATCH_NORM_EPSILON, NUMPY_PAD_MODES, Geometry, Problem, Step
from convfuzz.tensor import STORAGE, Array, Tensor

_OPSET = 21  # The first that quantizes to 16 bits.
_IR_VERSION = 10
_AUTO_PAD = {
    "valid": "VALID",
    "same": "SAME_UPPER",
    "same_upper": "SAME_UPPER",
    "same_lower": "SAME_LOWER",
}
_LIST_ATTRIBUTES = {
    "kernel": "kernel_shape",
    "stride": "strides",
    "dilation": "dilations",
    "padding": "pads",
    "output_padding": "output_padding",
}
_CURVES = {"hardswish": "HardSwish", "sigmoid": "Sigmoid"}
_ZERO_POINT_OF_RESULT = {"QuantizeLinear": 2, "QLinearConv": 7}  # Its place among the inputs.

CONV_NODE = "conv"


class Qdq(NamedTuple):
    """Where a QDQ graph quantizes. A runtime fuses only the patterns that its quantizer writes."""

    # Inputs are floats that a QuantizeLinear takes first, and a Pad works on floats.
    float_inputs: bool = False
    # Every result is quantized and dequantized again, even before an activation and at the end.
    pairs_everywhere: bool = False
    # What enters the convolution is an output too, as if another operator read it.
    shares_input: bool = False
    shares_output: bool = False  # The result's codes have a second DequantizeLinear.

    def sharing(self, variant: Options) -> Qdq:
        """By the settings `input=shared` and `output=shared`, which change what a runtime fuses."""
        has_input, has_output = (variant.get(key) == "shared" for key in ("input", "output"))
        return self._replace(shares_input=has_input, shares_output=has_output)


class OnnxModel:
    """With `qdq`, codes are dequantized around float operators; without, they go to QLinearConv."""

    def __init__(self, problem: Problem, qdq: Qdq | None, prefix: str = "") -> None:
        """`prefix` starts every name in the graph."""
        self._problem = problem
        self._prefix = prefix
        self._qdq = qdq is not None
        self._float_inputs, self._pairs_everywhere, self._shares_input, shares_output = qdq or Qdq()
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._unread: list[str] = []  # Float outputs that no run asks for.
        self._codes: set[str] = set()  # The values that are on the output's grid.
        self._loaded: dict[str, str] = {}  # The one DequantizeLinear of each of those.
        self.feeds: dict[str, list[Array]] = {}  # For each graph input, its array in each run.
        output = problem.output
        # Stands for every stored value: only its type, scale and zero point matter.
        self._stored = Tensor(output.dtype, np.zeros(0), (output.scale,), output.zero_point)
        self._stores_codes = output.dtype.startswith("q")
        self.dequantizes_outputs = self._pairs_everywhere and self._stores_codes
        self.output_type = "float32" if self.dequantizes_outputs else STORAGE[output.dtype]

        x = self._convolve(self._pad(self._activation("x", problem.inputs)))
        seen = []
        for index, step in enumerate(problem.then):
            if step.op == "second_consumer":
                seen.append(x := self._store(x))
            else:
                x = self._apply(f"then{index}", step, x)
        results = [self._store(x), *seen]
        if shares_output and self._stores_codes:
            self._unread.append(self._dequantize(results[0], self._stored))
        if self.dequantizes_outputs:
            results = [self._load(value) for value in results]
        self.outputs = [self._add("Identity", [value]) for value in results]

    @property
    def code_sizes(self) -> frozenset[int]:
        """In bytes, of the codes that its nodes round to."""
        constants = {constant.name: constant for constant in self._constants}
        rounding = (node for node in self._nodes if node.op_type in _ZERO_POINT_OF_RESULT)
        zero_points = (constants[n.input[_ZERO_POINT_OF_RESULT[n.op_type]]] for n in rounding)
        return frozenset(helper.tensor_dtype_to_np_dtype(z.data_type).itemsize for z in zero_points)

    def proto(self) -> onnx.ModelProto:
        def element(array_type: Any) -> int:
            return int(helper.np_dtype_to_tensor_dtype(np.dtype(array_type)))

        inputs = []
        for name, arrays in self.feeds.items():
            sizes = enumerate(zip(*(array.shape for array in arrays)))
            shape = [each[0] if len(set(each)) == 1 else f"{name}_{axis}" for axis, each in sizes]
            inputs.append(helper.make_tensor_value_info(name, element(arrays[0].dtype), shape))
        stored = element(self.output_type)
        unknown = [None] * (self._problem.rank + 2)
        outputs = [helper.make_tensor_value_info(name, stored, unknown) for name in self.outputs]
        for name in self._unread:
            outputs.append(helper.make_tensor_value_info(name, element(np.float32), unknown))
        graph = helper.make_graph(self._nodes, "convolution", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _add(self, op: str, inputs: Sequence[str], name: str = "", **attributes: Any) -> str:
        name = self._prefix + (name or f"{op}{len(self._nodes)}")
        self._nodes.append(node := helper.make_node(op, inputs, [f"{name}_out"], name))
        for key, value in sorted(attributes.items()):
            kind = onnx.AttributeProto.INTS if isinstance(value, list) else None  # Even if empty.
            node.attribute.append(helper.make_attribute(key, value, attr_type=kind))
        if op == "QLinearConv":
            self._codes.add(f"{name}_out")
        return f"{name}_out"

    def _constant(self, array: Any) -> str:
        name = f"{self._prefix}constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def _feed(self, name: str, tensors: Sequence[Tensor]) -> str:
        self.feeds[self._prefix + name] = [tensor.values for tensor in tensors]
        return self._prefix + name

    def _activation(self, name: str, tensors: Sequence[Tensor]) -> str:
        """A graph input, as codes if it has them."""
        if not self._float_inputs or not tensors[0].scales:
            return self._feed(name, tensors)
        floats = self._feed(name, [Tensor.of(tensor.real()) for tensor in tensors])
        return self._quantize(floats, tensors[0])

    def _grid(self, tensor: Tensor) -> list[str]:
        """The scale and zero point inputs."""
        per_channel = tensor is self._problem.weight and self._problem.per_channel
        scales = np.array(tensor.scales, np.float32)
        scales = scales if per_channel else scales.squeeze()
        zero_points = np.full(np.shape(scales), tensor.zero_point, STORAGE[tensor.dtype])
        return [self._constant(scales), self._constant(zero_points)]

    def _quantize(self, name: str, tensor: Tensor) -> str:
        return self._add("QuantizeLinear", [name, *self._grid(tensor)])

    def _dequantize(self, name: str, tensor: Tensor, axis: int = 0) -> str:
        if not tensor.scales:
            return name
        return self._add("DequantizeLinear", [name, *self._grid(tensor)], axis=axis)

    def _real(self, tensor: Tensor) -> str:
        return self._dequantize(self._constant(tensor.values), tensor)

    def _store(self, x: str) -> str:
        if not self._stores_codes or x in self._codes:
            return x
        self._codes.add(stored := self._quantize(x, self._stored))
        return stored

    def _load(self, x: str) -> str:
        if x in self._codes and x not in self._loaded:
            self._loaded[x] = self._dequantize(x, self._stored)
        return self._loaded.get(x, x)

    def _pad(self, x: str) -> str:
        first = self._problem.inputs[0]
        for pad in self._problem.before:
            begins, ends = zip(*pad.padding)
            amounts = self._constant(np.array([0, 0, *begins, 0, 0, *ends], np.int64))
            inputs = [self._dequantize(x, first) if self._float_inputs else x, amounts]
            if first.scales and pad.mode == "zeros" and not self._float_inputs:
                inputs.append(self._constant(np.array(first.zero_point, first.values.dtype)))
            x = self._add("Pad", inputs, mode=NUMPY_PAD_MODES[pad.mode])
            x = self._quantize(x, first) if self._float_inputs else x
        return x

    def _convolve(self, x: str) -> str:
        problem = self._problem
        first, weight, bias = problem.inputs[0], problem.weight, problem.bias
        attributes = _attributes(problem.conv)
        if isinstance(padding := problem.case.get("padding"), str):
            attributes["auto_pad"] = _AUTO_PAD[padding]
            del attributes["pads"]
        if problem.transposed and (
            "auto_pad" not in attributes or any(problem.conv.each("output_padding"))
        ):
            attributes["output_padding"] = problem.conv.each("output_padding")
        if "kernel=one_element" in problem.traits and not problem.invalid:
            _leave_to_inference(attributes, problem)
        _invalidate(attributes, problem)
        if problem.case.get("runtime_weights"):
            w = self._feed("weight", [weight] * len(problem.inputs))
        else:
            w = self._constant(weight.values)
        if first.scales and not self._qdq:
            if not self._stores_codes:
                zero_points = [self._grid(first)[1], self._grid(weight)[1]]
                return self._add("ConvInteger", [x, w, *zero_points], CONV_NODE, **attributes)
            inputs = [x, *self._grid(first), w, *self._grid(weight), *self._grid(self._stored)]
            inputs += [self._constant(bias.values)] if bias else []
            return self._add("QLinearConv", inputs, CONV_NODE, **attributes)
        inputs = [self._dequantize(x, first), self._dequantize(w, weight, int(problem.transposed))]
        self._unread += inputs[:1] * self._shares_input
        inputs += [self._real(bias)] if bias else []
        op = "ConvTranspose" if problem.transposed else "Conv"
        return self._add(op, inputs, CONV_NODE, **attributes)

    def _apply(self, name: str, step: Step, x: str) -> str:
        float_type = np.float16 if self._stored.dtype == "f16" else np.float32
        x = self._store(x) if self._pairs_everywhere else x
        if step.op == "relu":
            return self._add("Relu", [self._load(x)])
        if step.bounds:
            bounds = [self._constant(float_type(bound)) for bound in step.bounds]
            return self._add("Clip", [self._load(x), *bounds])
        if step.op == "leaky_relu":
            slope = float(step.fields["slope"])
            return self._add("LeakyRelu", [self._load(self._store(x))], alpha=slope)
        if step.op in _CURVES:
            return self._add(_CURVES[step.op], [self._load(self._store(x))])
        operand = step.operands[0]
        if step.conv and self._stores_codes and not self._qdq:
            inputs = [self._store(x), *self._grid(self._stored), self._constant(operand.values)]
            inputs += [*self._grid(operand), *self._grid(self._stored)]
            return self._add("QLinearConv", inputs, **_attributes(step.conv))
        x = self._load(self._store(x))
        if step.conv:
            return self._add("Conv", [x, self._real(operand)], **_attributes(step.conv))
        if step.op == "batch_norm":
            statistics = [self._constant(tensor.values) for tensor in step.operands]
            return self._add("BatchNormalization", [x, *statistics], epsilon=BATCH_NORM_EPSILON)
        if step.op == "residual_add" and not operand.scales and len(self._problem.then) > 1:
            # In a real block an earlier node makes it, and some fusions take no other addend.
            negated = [Tensor.of(-tensor.values) for tensor in step.operands]
            addend = self._add("Neg", [self._feed(name, negated)])
            self._nodes.insert(0, self._nodes.pop())
        elif step.op == "residual_add":
            addend = self._activation(name, step.operands)
        else:
            addend = self._constant(operand.values.reshape(-1, *[1] * self._problem.rank))
        return self._add("Add", [x, self._dequantize(addend, operand)])


def _attributes(conv: Geometry) -> dict[str, Any]:
    return {
        "kernel_shape": conv.each("kernel"),
        "strides": conv.each("stride"),
        "dilations": conv.each("dilation"),
        "pads": conv.each("pad_begin") + conv.each("pad_end"),
        "group": conv.groups,
    }


def _leave_to_inference(attributes: dict[str, Any], problem: Problem) -> None:
    """ONNX has no one-element kernel, so that spelling stands for a node that says the least."""
    del attributes["kernel_shape"]
    for key, default in (("strides", 1), ("dilations", 1), ("pads", 0), ("output_padding", 0)):
        if set(attributes.get(key, ())) == {default}:
            del attributes[key]
    axes = problem.conv.axes
    # An output shape implies these amounts: half of the total at each end, an odd element first.
    is_implied = all(a.pad_begin - a.pad_end in (0, 1) and not a.output_padding for a in axes)
    # ONNX's shape inference gives up on one that is smaller than the input.
    is_fixed = len(problem.inputs) == 1 and all(a.output >= a.input for a in axes)
    if problem.transposed and "pads" in attributes and is_implied and is_fixed:
        del attributes["pads"]
        attributes["output_shape"] = problem.conv.each("output")


def _invalidate(attributes: dict[str, Any], problem: Problem) -> None:
    for key, value in problem.invalid.items():
        if key == "out_channels":
            raise Refusal("inexpressible", "only the weight's shape gives the output channels")
        if key == "groups":
            attributes["group"] = value
        elif key in _LIST_ATTRIBUTES:
            values = value if isinstance(value, list) else [value] * problem.rank
            if key == "padding":
                attributes.pop("auto_pad", None)
                pairs = [ends if isinstance(ends, list) else [ends, ends] for ends in values]
                values = [amount for end in zip(*pairs) for amount in end]
            attributes[_LIST_ATTRIBUTES[key]] = values
