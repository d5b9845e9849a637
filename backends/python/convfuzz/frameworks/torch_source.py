"""Writes a problem as PyTorch source: a `Model`, and `arguments`, which makes its tensors."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from convfuzz.backend import Refusal
from convfuzz.limits import Limit
from convfuzz.problem import BATCH_NORM_EPSILON, Geometry, Problem, Step
from convfuzz.script import fill
from convfuzz.tensor import Array

LIMITS = [
    Limit('only "same" pads the ends of an axis differently', "pad_asymmetric !padding=same"),
    Limit("PyTorch allocates its own outputs", "output_channel_gap"),
    Limit("the weights and the output take their types from the input", "mixed_weights"),
    Limit("the weights and the output take their types from the input", "mixed_output"),
]
MODULE_LIMIT = Limit("a module has one output padding", "output_padding_changes")

# What the gaps around a sliced input hold. It fits every type, and spoils any sum that reads it.
_GAP_FILLER = 99


def call(function: str, *arguments: object, **keywords: object) -> str:
    """The source of a call. Strings are taken as source, and keywords that are None left out."""
    named = (f"{key}={value}" for key, value in keywords.items() if value is not None)
    return f"{function}({', '.join([*map(str, arguments), *named])})"


class FloatModule:
    """The graph in floats with `torch.nn` modules. The other forms override its parts."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.rank = problem.rank
        self.tensors: dict[str, Array] = {}
        # The arrays of each run, by the name that `forward` gives them.
        self.arguments: dict[str, list[Array]] = {}
        self.conversions: list[str] = []
        self.members: list[str] = []
        self.forward: list[str] = []
        self.outputs = ["x"]

        self.write_input()
        for pad in problem.before:
            amounts = [amount for pair in reversed(pad.padding) for amount in pair]
            mode = None if pad.mode == "zeros" else repr(pad.mode)
            self.forward.append(f"x = {call('F.pad', 'x', amounts, mode=mode)}")
        self.write_conv()
        for index, step in enumerate(problem.then):
            self.write_step(f"then{index}", step)

    @property
    def inputs(self) -> list[tuple[Array, ...]]:
        return list(zip(*self.arguments.values()))

    def source(self) -> str:
        def block(lines: Iterable[str], depth: int) -> str:
            return "".join(f"{'    ' * depth}{line}\n" for line in lines)

        return fill(
            __package__,
            "torch_model",
            parameters=", ".join(self.arguments),
            conversions=block(self.conversions, 1),
            members=block(self.members, 2),
            forward=block(self.forward, 2),
            outputs=", ".join(self.outputs),
        ).rstrip()

    def tensor(self, array: str) -> str:
        """The source that turns a numpy array into a tensor of the case's type."""
        cast = {"f16": ".half()", "bf16": ".bfloat16()"}.get(self.problem.dtype, "")
        return f"torch.tensor({array}){cast}"

    def constant(self, name: str, array: Array) -> str:
        self.tensors[name] = array
        return self.tensor(name)

    def ordered(self, tensor: str, order: str | None) -> str:
        if order != "channels_last":
            return tensor
        if self.rank == 1:
            return f"{tensor}.transpose(1, 2).contiguous().transpose(1, 2)"
        suffix = "_3d" if self.rank == 3 else ""
        return f"{tensor}.clone(memory_format=torch.channels_last{suffix})"

    def input_arrays(self) -> list[Array]:
        return [tensor.real() for tensor in self.problem.inputs]

    def input_tensor(self, array: str) -> str:
        return self.tensor(array)

    def write_input(self) -> None:
        layout = self.problem.layout
        self.arguments["x"] = self.input_arrays()
        gaps = [0, layout.get("input_channel_gap", 0), *[0] * (self.rank - 1)]
        gaps.append(layout.get("input_row_gap", 0))
        if any(gaps):
            widened = call("np.pad", "x", [(0, gap) for gap in gaps], constant_values=_GAP_FILLER)
            self.conversions.append(f"x = {widened}")
        self.conversions.append(f"x = {self.ordered(self.input_tensor('x'), layout.get('order'))}")
        if any(gaps):
            self.conversions.append(f"x = x[{', '.join(f':-{g}' if g else ':' for g in gaps)}]")

    def spelled(self, argument: str) -> object:
        """An argument as the case spells it; None if the case leaves it out."""
        value = self.problem.case.get(argument)
        return self.problem.conv.each(argument) if isinstance(value, dict) else value

    def padding(self, strings: bool = True) -> object:
        """The padding as spelled where PyTorch has that spelling, and otherwise as amounts."""
        problem = self.problem
        padding = problem.case.get("padding")
        if padding in ("same", "valid") and strings and not problem.transposed:
            return repr(padding)
        pairs = isinstance(padding, list) and isinstance(padding[0], list)
        if not pairs and not isinstance(padding, str):
            return self.spelled("padding")
        amounts = problem.conv.each("pad_begin")
        for conv in problem.geometries:
            if amounts != conv.each("pad_begin") or amounts != conv.each("pad_end"):
                raise Refusal("inexpressible", "the padding is the same on both ends and every run")
        return amounts

    def conv_keywords(self) -> dict[str, object]:
        return {
            "stride": self.spelled("stride"),
            "padding": self.padding(),
            "output_padding": self.spelled("output_padding") if self.problem.transposed else None,
            "dilation": self.spelled("dilation"),
            "groups": self.problem.case.get("groups"),
        }

    def conv_module(self, namespace: str) -> str:
        """The source that constructs the convolution's module."""
        problem = self.problem
        kernel = problem.case["kernel"]
        # Modules document no one-element kernel size.
        kernel = problem.conv.each("kernel") if isinstance(kernel, list) else kernel
        return call(
            f"{namespace}.Conv{'Transpose' if problem.transposed else ''}{self.rank}d",
            problem.conv.in_channels,
            problem.conv.out_channels,
            kernel,
            **self.conv_keywords(),
            bias=None if problem.bias else False,
        )

    def later_conv_module(self, namespace: str, conv: Geometry) -> str:
        axis = conv.axes[0]
        sizes = (conv.in_channels, conv.out_channels, axis.kernel, axis.stride, axis.pad_begin)
        return call(f"{namespace}.Conv{self.rank}d", *sizes, groups=conv.groups, bias=False)

    def weight(self, array: str) -> str:
        return self.ordered(self.tensor(array), self.problem.case.get("weight_layout"))

    def write_conv(self) -> None:
        problem = self.problem
        if problem.case.get("runtime_weights"):
            self.write_functional_conv()
            return
        self.tensors["weight"] = problem.real_weight()
        self.members.append(f"self.conv = {self.conv_module('nn')}")
        self.members.append(f"self.conv.weight.data = {self.weight('weight')}")
        if problem.bias:
            bias = self.constant("bias", problem.bias.real())
            self.members.append(f"self.conv.bias.data = {bias}")
        self.forward.append("x = self.conv(x)")

    def write_functional_conv(self) -> None:
        problem, keywords = self.problem, self.conv_keywords()
        weight = "weight"
        if problem.case.get("runtime_weights"):
            self.arguments["weight"] = [problem.real_weight()] * len(problem.inputs)
            self.conversions.append(f"weight = {self.weight('weight')}")
        else:
            self.tensors["weight"] = problem.real_weight()
            self.members.append(f"self.weight = nn.Parameter({self.weight('weight')})")
            weight = "self.weight"
        if problem.bias:
            bias = self.constant("bias", problem.bias.real())
            self.members.append(f"self.bias = nn.Parameter({bias})")
        amounts = [conv.each("output_padding") for conv in problem.geometries]
        if amounts.count(amounts[0]) < len(amounts):
            self.arguments["output_padding"] = list(map(np.array, amounts))
            keywords["output_padding"] = "output_padding.tolist()"
        function = f"F.conv{'_transpose' if problem.transposed else ''}{self.rank}d"
        bias = "self.bias" if problem.bias else "None"
        self.forward.append(f"x = {call(function, 'x', weight, bias, **keywords)}")

    def write_step(self, name: str, step: Step) -> None:
        if step.op == "second_consumer":
            self.forward.append(f"{name} = x")
            self.outputs.append(name)
        elif step.op in ("channel_add", "residual_add"):
            self.write_add(name, step)
        else:
            self.write_module(name, step)
            self.forward.append(f"x = self.{name}(x)")

    def write_module(self, name: str, step: Step) -> None:
        parts: dict[str, Array] = {}
        if step.bounds:
            named = {"relu": "nn.ReLU()", "relu6": "nn.ReLU6()"}
            module = named.get(step.op, call("nn.Hardtanh", *step.bounds))
        elif step.conv:
            module = self.later_conv_module("nn", step.conv)
            parts["weight"] = step.operands[0].real()
        else:
            module = self.batch_norm_module("nn", step)
            names = ("weight", "bias", "running_mean", "running_var")
            parts.update(zip(names, (operand.values for operand in step.operands)))
        self.members.append(f"self.{name} = {module}")
        for part, array in parts.items():
            # Batch norm's statistics stay in float32, as under autocast.
            self.tensors[f"{name}_{part}"] = array
            tensor = self.tensor if step.conv else "torch.tensor({})".format
            self.members.append(f"self.{name}.{part}.data = {tensor(f'{name}_{part}')}")

    def batch_norm_module(self, namespace: str, step: Step) -> str:
        channels = len(step.operands[0].values)
        return call(f"{namespace}.BatchNorm{self.rank}d", channels, eps=BATCH_NORM_EPSILON)

    def addend(self, name: str, step: Step) -> str:
        """Writes what defines the addend, and returns how `forward` names it."""
        if step.op == "residual_add":
            self.arguments[name] = [operand.real() for operand in step.operands]
            self.conversions.append(f"{name} = {self.tensor(name)}")
            return name
        addend = self.constant(name, step.operands[0].real().reshape(1, -1, *[1] * self.rank))
        self.members.append(f'self.register_buffer("{name}", {addend})')
        return f"self.{name}"

    def write_add(self, name: str, step: Step) -> None:
        self.forward.append(f"x = x + {self.addend(name, step)}")


class FloatFunctional(FloatModule):
    """The convolution as a call to `torch.nn.functional`."""

    def write_conv(self) -> None:
        self.write_functional_conv()
