"""Writes a problem as a PyTorch model in each form of eager-mode quantization."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from convfuzz.expression import imported, quoted, variable
from convfuzz.frameworks.programs import torch_model as program
from convfuzz.frameworks.torch_model import FloatModule, torch
from convfuzz.problem import Step
from convfuzz.tensor import Array, Tensor

# Where this release keeps them. Importing `program` has imported PyTorch.
_ROOT = "torch.ao" if "torch.ao.nn.intrinsic.quantized" in sys.modules else "torch"
nnq = imported(f"{_ROOT}.nn.quantized", "nnq")
nniq = imported(f"{_ROOT}.nn.intrinsic.quantized", "nniq")
quantization = imported(f"{_ROOT}.quantization")


class _Eager(FloatModule):
    def spelled(self, argument: str) -> object:
        # The quantized operators document a number or one for each axis, and nothing between.
        value = super().spelled(argument)
        return value * self.rank if isinstance(value, list) and len(value) == 1 else value


class Stubbed(_Eager):
    """A float model with the stubs that `prepare` and `convert` replace."""

    def input(self) -> Any:
        quantize = self.member("quantize", quantization.QuantStub())
        return self.forward.assign("x", quantize(super().input()))

    def output(self, x: Any) -> Any:
        return self.member("dequantize", quantization.DeQuantStub())(x)

    def add(self, name: str, step: Step, x: Any) -> Any:
        addend = self.addend(name, step).expand_as(x)
        quantize = self.member(f"{name}_quantize", quantization.QuantStub())
        return self.member(f"{name}_add", nnq.FloatFunctional()).add(x, quantize(addend))

    def fused(self) -> list[list[str]]:
        """The runs of modules that `fuse_modules` takes: a convolution, batch norm and ReLU."""
        steps = self.problem.then
        starts = [] if self.problem.transposed else [-1]
        runs = []
        for start in starts + [index for index, step in enumerate(steps) if step.conv]:
            end = start + 1
            for op in ("batch_norm", "relu"):
                end += end < len(steps) and steps[end].op == op
            runs.append(["conv" if i < 0 else f"then{i}" for i in range(start, end)])
        return [run for run in runs if len(run) > 1]


class QuantizedModule(_Eager):
    """Quantized modules, constructed directly and given the problem's codes and scales."""

    def quantized(self, array: Any, tensor: Tensor, axis: int = 0) -> Any:
        """A quantized tensor with the codes in `array`, and the grid of `tensor`."""
        codes = self.wrapped(array)
        if tensor is not self.problem.weight or not self.problem.per_channel:
            grid = (tensor.scales[0], tensor.zero_point)
            return torch._make_per_tensor_quantized_tensor(codes, *grid)
        scales = torch.tensor(self.array("scales", np.array(tensor.scales)))
        zero_points = torch.full([len(tensor.scales)], tensor.zero_point)
        return torch._make_per_channel_quantized_tensor(codes, scales, zero_points, axis)

    def input_arrays(self) -> list[Array]:
        return [tensor.values for tensor in self.problem.inputs]

    def input_tensor(self, array: Any) -> Any:
        return self.quantized(array, self.problem.inputs[0])

    def weight_codes(self) -> Any:
        return self.array("weight", self.problem.weight.values)

    def weight_tensor(self, array: Any) -> Any:
        return self.quantized(array, self.problem.weight, axis=int(self.problem.transposed))

    def output_grid(self) -> tuple[float, int]:
        return self.problem.output.scale, self.problem.output.zero_point

    def fuses_relu(self) -> bool:
        return not self.problem.transposed and [s.op for s in self.problem.then[:1]] == ["relu"]

    def conv(self, x: Any) -> Any:
        kind = (nniq, "ConvReLU") if self.fuses_relu() else (nnq, "Conv")
        module = self.setup.assign("conv", self.conv_module(*kind))
        weight = self.weight(quoted(program.shaped_for)(module, self.weight_codes()))
        module = quoted(program.filled_quantized)(module, weight, self.bias(), *self.output_grid())
        return self.member("conv", module)(x)

    def step(self, name: str, step: Step, x: Any) -> Any:
        if step.op in ("leaky_relu", "hardswish", "sigmoid"):
            slope = (step.fields["slope"], False) if step.op == "leaky_relu" else ()
            return getattr(torch.ops.quantized, step.op)(x, *slope, *self.output_grid())
        return x if name == "then0" and self.fuses_relu() else super().step(name, step, x)

    def step_module(self, name: str, step: Step) -> Any:
        if not step.conv:
            return super().step_module(name, step)
        module = self.later_conv_module(nnq, step.conv)
        weight = self.quantized(self.array(name, step.operands[0].values), step.operands[0])
        return quoted(program.filled_quantized)(module, weight, None, *self.output_grid())

    def add(self, name: str, step: Step, x: Any) -> Any:
        first = step.operands[0]
        if step.op == "residual_add":
            arrays = [operand.values for operand in step.operands]
            addend = self.parameter(name, arrays, self.quantized(variable(name), first))
        else:
            codes = self.array(name, first.values.reshape(1, -1, *[1] * self.rank))
            addend = self.quantized(codes, first).expand_as(x)
        return torch.ops.quantized.add(x, addend, *self.output_grid())


class QuantizedFunctional(QuantizedModule):
    """`torch.nn.quantized.functional`, which packs the weight on every call."""

    takes_named_padding = False

    def fuses_relu(self) -> bool:
        return False

    def conv(self, x: Any) -> Any:
        weight = self.buffer("weight", self.weight(self.weight_codes()))
        bias = self.buffer("bias", self.bias()) if self.problem.bias else None
        scale, zero_point = self.output_grid()
        conv = getattr(nnq.functional, self.conv_name())
        return conv(x, weight, bias, **self.conv_keywords(), scale=scale, zero_point=zero_point)


class QuantizedPrepacked(QuantizedModule):
    """`torch.ops.quantized`, with one packed weight for every input."""

    takes_named_padding = False

    def conv(self, x: Any) -> Any:
        problem, conv, name = self.problem, self.problem.conv, self.conv_name()
        self.padding()  # Refuses what one list of amounts cannot say.
        fields = ["stride", "pad_begin", *["output_padding"] * problem.transposed, "dilation"]
        prepack = getattr(torch.ops.quantized, f"{name}_prepack")
        weight = self.weight(self.weight_codes())
        packed = prepack(weight, self.bias(), *map(conv.each, fields), conv.groups)
        op = getattr(torch.ops.quantized, name + "_relu" * self.fuses_relu())
        return op(x, self.member("packed", packed), *self.output_grid())
