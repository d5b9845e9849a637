"""The forms of eager-mode quantization, as PyTorch source."""

from __future__ import annotations

import numpy as np

from convfuzz.frameworks.torch_source import FloatModule, call
from convfuzz.problem import Step
from convfuzz.tensor import Array, Tensor


class _Eager(FloatModule):
    def spelled(self, argument: str) -> object:
        # The quantized operators document a number or one for each axis, and nothing between.
        value = super().spelled(argument)
        return value * self.rank if isinstance(value, list) and len(value) == 1 else value


class Stubbed(_Eager):
    """A float model with the stubs that `prepare` and `convert` replace."""

    def source(self) -> str:
        self.outputs = [f"self.dequantize({output})" for output in self.outputs]
        return super().source()

    def write_input(self) -> None:
        super().write_input()
        self.members.append("self.quantize = quantization.QuantStub()")
        self.members.append("self.dequantize = quantization.DeQuantStub()")
        self.forward.append("x = self.quantize(x)")

    def write_add(self, name: str, step: Step) -> None:
        addend = self.addend(name, step)
        self.members.append(f"self.{name}_quantize = quantization.QuantStub()")
        self.members.append(f"self.{name}_add = nnq.FloatFunctional()")
        quantized = f"self.{name}_quantize({addend}.expand_as(x))"
        self.forward.append(f"x = self.{name}_add.add(x, {quantized})")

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

    def quantized(self, array: str, tensor: Tensor, axis: int = 0) -> str:
        """The source of a quantized tensor with the codes in `array`."""
        codes = f"torch.tensor({array})"
        if tensor is not self.problem.weight or not self.problem.per_channel:
            grid = (tensor.scales[0], tensor.zero_point)
            return call("torch._make_per_tensor_quantized_tensor", codes, *grid)
        self.tensors["scales"] = np.array(tensor.scales)
        zero_points = f"torch.full([{len(tensor.scales)}], {tensor.zero_point})"
        grids = ("torch.tensor(scales)", zero_points, axis)
        return call("torch._make_per_channel_quantized_tensor", codes, *grids)

    def input_arrays(self) -> list[Array]:
        return [tensor.values for tensor in self.problem.inputs]

    def input_tensor(self, array: str) -> str:
        return self.quantized(array, self.problem.inputs[0])

    def weight(self, array: str) -> str:
        problem = self.problem
        self.tensors["weight"] = problem.weight.values
        weight = self.quantized(array, problem.weight, axis=int(problem.transposed))
        return self.ordered(weight, problem.case.get("weight_layout"))

    def bias(self) -> str:
        return self.constant("bias", self.problem.bias.real()) if self.problem.bias else "None"

    def output_grid(self) -> str:
        return f"{self.problem.output.scale}, {self.problem.output.zero_point}"

    def fuses_relu(self) -> bool:
        return not self.problem.transposed and [s.op for s in self.problem.then[:1]] == ["relu"]

    def write_conv(self) -> None:
        module = self.conv_module("nnq")
        if self.fuses_relu():
            module = module.replace("nnq.Conv", "nniq.ConvReLU")
        self.members += [
            f"self.conv = {module}",
            "# The weight keeps the shape that the module gave it.",
            "codes = np.resize(weight, self.conv.weight().shape)",
            f"self.conv.set_weight_bias({self.weight('codes')}, {self.bias()})",
            f"self.conv.scale, self.conv.zero_point = {self.output_grid()}",
        ]
        self.forward.append("x = self.conv(x)")

    def write_step(self, name: str, step: Step) -> None:
        if name != "then0" or not self.fuses_relu():
            super().write_step(name, step)

    def write_module(self, name: str, step: Step) -> None:
        if not step.conv:
            super().write_module(name, step)
            return
        self.tensors[name] = step.operands[0].values
        self.members += [
            f"self.{name} = {self.later_conv_module('nnq', step.conv)}",
            f"self.{name}.set_weight_bias({self.quantized(name, step.operands[0])}, None)",
            f"self.{name}.scale, self.{name}.zero_point = {self.output_grid()}",
        ]

    def write_add(self, name: str, step: Step) -> None:
        addend = self.quantized(name, step.operands[0])
        if step.op == "residual_add":
            self.arguments[name] = [operand.values for operand in step.operands]
            self.conversions.append(f"{name} = {addend}")
            addend = name
        else:
            self.tensors[name] = step.operands[0].values.reshape(1, -1, *[1] * self.rank)
            addend += ".expand_as(x)"
        self.forward.append(f"x = torch.ops.quantized.add(x, {addend}, {self.output_grid()})")


class QuantizedFunctional(QuantizedModule):
    """`torch.nn.quantized.functional`, which packs the weight on every call."""

    def padding(self, strings: bool = False) -> object:
        return super().padding(strings)

    def fuses_relu(self) -> bool:
        return False

    def write_conv(self) -> None:
        output = self.problem.output
        self.members += [f"self.weight = {self.weight('weight')}", f"self.bias = {self.bias()}"]
        keywords = {**self.conv_keywords(), "scale": output.scale, "zero_point": output.zero_point}
        conv = call(f"nnq.functional.conv{self.rank}d", "x, self.weight, self.bias", **keywords)
        self.forward.append(f"x = {conv}")


class QuantizedPrepacked(QuantizedModule):
    """`torch.ops.quantized`, with one packed weight for every input."""

    def write_conv(self) -> None:
        problem, conv = self.problem, self.problem.conv
        self.padding(strings=False)  # Refuses what one list of amounts cannot say.
        fields = ["stride", "pad_begin", *["output_padding"] * problem.transposed, "dilation"]
        op = f"torch.ops.quantized.conv{'_transpose' if problem.transposed else ''}{self.rank}d"
        arguments = (self.weight("weight"), self.bias(), *map(conv.each, fields), conv.groups)
        self.members.append(f"self.packed = {call(f'{op}_prepack', *arguments)}")
        op += "_relu" if self.fuses_relu() else ""
        self.forward.append(f"x = {op}(x, self.packed, {self.output_grid()})")
