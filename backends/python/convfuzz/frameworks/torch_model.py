"""Writes a problem as a PyTorch model: its members, its `forward`, and that one's `arguments`."""

from __future__ import annotations

from typing import Any

import numpy as np

from convfuzz.backend import Refusal
from convfuzz.expression import Function, imported, quoted, variable
from convfuzz.frameworks.programs import torch_model as program
from convfuzz.limits import Limit
from convfuzz.problem import BATCH_NORM_EPSILON, Geometry, Problem, Step
from convfuzz.tensor import Array

LIMITS = [
    Limit('only "same" pads the ends of an axis differently', "pad_asymmetric !padding=same"),
    Limit("PyTorch allocates its own outputs", "output_channel_gap"),
    Limit("the weights and the output take their types from the input", "mixed_weights"),
    Limit("the weights and the output take their types from the input", "mixed_output"),
]
MODULE_LIMIT = Limit("a module has one output padding", "output_padding_changes")

# These are the script's modules: a call to one is written down, and not made.
torch = imported("torch")
nn = imported("torch.nn")
F = imported("torch.nn.functional", "F")

_ACTIVATIONS = {"relu": nn.ReLU(), "relu6": nn.ReLU6()}
_STATISTICS = ("weight", "bias", "running_mean", "running_var")


def given(**keywords: object) -> dict[str, object]:
    """The keywords that are not None, so that a call leaves out what the case leaves out."""
    return {key: value for key, value in keywords.items() if value is not None}


class FloatModule:
    """The graph in floats with `torch.nn` modules. The other forms override its parts.

    Each method that takes `x` returns what becomes of it in `forward`.
    """

    def __init__(self, problem: Problem, setup: Function | None = None) -> None:
        """`setup` is the function that builds the model, for forms that need statements there."""
        self.problem = problem
        self.rank = problem.rank
        self.setup = setup or Function()
        self.tensors: dict[str, Array] = {}
        self.feeds: dict[str, list[Array]] = {}  # For each parameter, its array in each run.
        self._arguments: list[object] = []
        self._members: dict[str, object] = {}

        self.forward = Function("self")
        x, seen = self.input(), []
        for pad in problem.before:
            amounts = [amount for pair in reversed(pad.padding) for amount in pair]
            mode = None if pad.mode == "zeros" else pad.mode
            x = self.forward.assign("x", F.pad(x, amounts, **given(mode=mode)))
        x = self.forward.assign("x", self.conv(x))
        for index, step in enumerate(problem.then):
            if step.op == "second_consumer":
                seen.append(self.forward.assign(f"then{index}", x))
            elif (result := self.step(f"then{index}", step, x)) is not x:
                x = self.forward.assign("x", result)
        self.forward.returns([self.output(value) for value in (x, *seen)])
        self.forward.parameters += self.feeds

        self.arguments = Function(*self.feeds)  # Turns the arrays of a run into tensors.
        self.arguments.returns(tuple(self._arguments))

    @property
    def inputs(self) -> list[tuple[Array, ...]]:
        return list(zip(*self.feeds.values()))

    def build(self) -> Any:
        """The call that makes the model, in a script that has `forward` under that name."""
        return quoted(program.make_model)(variable("forward"), **self._members)

    def calls(self) -> Any:
        """The tensors of every run, in a script that has `arguments` under that name."""
        return quoted(program.each_call)(variable("arguments"), variable("inputs"))

    def member(self, name: str, value: object) -> Any:
        self._members[name] = value
        return getattr(variable("self"), name)

    def parameter(self, name: str, arrays: list[Array], conversion: object) -> Any:
        """Adds one to `forward`. `conversion` makes its tensor of the variable of that name."""
        self.feeds[name] = arrays
        self._arguments.append(conversion)
        return variable(name)

    def array(self, name: str, values: Array) -> Any:
        self.tensors[name] = values
        return variable(name)

    def tensor(self, array: Any) -> Any:
        """A numpy array as a tensor of the case's type."""
        tensor = torch.tensor(array)
        cast = {"f16": "half", "bf16": "bfloat16"}.get(self.problem.dtype)
        return getattr(tensor, cast)() if cast else tensor

    def ordered(self, tensor: Any, order: str | None) -> Any:
        if order != "channels_last":
            return tensor
        if self.rank == 1:
            return quoted(program.channels_last_1d)(tensor)
        memory_format = torch.channels_last_3d if self.rank == 3 else torch.channels_last
        return tensor.clone(memory_format=memory_format)

    def input_arrays(self) -> list[Array]:
        return [tensor.real() for tensor in self.problem.inputs]

    def input_tensor(self, array: Any) -> Any:
        return self.tensor(array)

    def input(self) -> Any:
        layout, x = self.problem.layout, variable("x")
        gaps = [0, layout.get("input_channel_gap", 0), *[0] * (self.rank - 1)]
        gaps.append(layout.get("input_row_gap", 0))
        x = quoted(program.with_gaps)(x, gaps) if any(gaps) else x
        x = self.ordered(self.input_tensor(x), layout.get("order"))
        x = quoted(program.between_gaps)(x, gaps) if any(gaps) else x
        return self.parameter("x", self.input_arrays(), x)

    def output(self, x: Any) -> Any:
        return x

    def spelled(self, argument: str) -> object:
        """An argument as the case spells it; None if the case leaves it out."""
        value = self.problem.case.get(argument)
        return self.problem.conv.each(argument) if isinstance(value, dict) else value

    def padding(self, strings: bool = True) -> object:
        """The padding as spelled where PyTorch has that spelling, and otherwise as amounts."""
        problem = self.problem
        padding = problem.case.get("padding")
        if padding in ("same", "valid") and strings and not problem.transposed:
            return padding
        pairs = isinstance(padding, list) and isinstance(padding[0], list)
        if not pairs and not isinstance(padding, str):
            return self.spelled("padding")
        amounts = problem.conv.each("pad_begin")
        for conv in problem.geometries:
            if amounts != conv.each("pad_begin") or amounts != conv.each("pad_end"):
                raise Refusal("inexpressible", "the padding is the same on both ends and every run")
        return amounts

    def conv_keywords(self) -> dict[str, object]:
        return given(
            stride=self.spelled("stride"),
            padding=self.padding(),
            output_padding=self.spelled("output_padding") if self.problem.transposed else None,
            dilation=self.spelled("dilation"),
            groups=self.problem.case.get("groups"),
        )

    def conv_module(self, namespace: Any, kind: str = "Conv") -> Any:
        problem = self.problem
        kernel = problem.case["kernel"]
        # Modules document no one-element kernel size.
        kernel = problem.conv.each("kernel") if isinstance(kernel, list) else kernel
        module = getattr(namespace, f"{kind}{'Transpose' * problem.transposed}{self.rank}d")
        keywords = {**self.conv_keywords(), **given(bias=None if problem.bias else False)}
        return module(problem.conv.in_channels, problem.conv.out_channels, kernel, **keywords)

    def conv_name(self) -> str:
        """Of the function, in each namespace that has one."""
        return f"conv{'_transpose' * self.problem.transposed}{self.rank}d"

    def later_conv_module(self, namespace: Any, conv: Geometry) -> Any:
        axis = conv.axes[0]
        sizes = (conv.in_channels, conv.out_channels, axis.kernel, axis.stride, axis.pad_begin)
        return getattr(namespace, f"Conv{self.rank}d")(*sizes, groups=conv.groups, bias=False)

    def weight(self, array: Any) -> Any:
        return self.ordered(self.tensor(array), self.problem.case.get("weight_layout"))

    def bias(self) -> Any:
        bias = self.problem.bias
        return self.tensor(self.array("bias", bias.real())) if bias else None

    def conv(self, x: Any) -> Any:
        if self.problem.case.get("runtime_weights"):
            return self.functional_conv(x)
        weight = self.weight(self.array("weight", self.problem.real_weight()))
        tensors = given(weight=weight, bias=self.bias())
        return self.member("conv", quoted(program.filled)(self.conv_module(nn), **tensors))(x)

    def functional_conv(self, x: Any) -> Any:
        problem, keywords = self.problem, self.conv_keywords()
        if problem.case.get("runtime_weights"):
            arrays = [problem.real_weight()] * len(problem.inputs)
            weight = self.parameter("weight", arrays, self.weight(variable("weight")))
        else:
            tensor = self.weight(self.array("weight", problem.real_weight()))
            weight = self.member("weight", nn.Parameter(tensor))
        bias = self.member("bias", nn.Parameter(self.bias())) if problem.bias else None
        amounts = [conv.each("output_padding") for conv in problem.geometries]
        if amounts.count(amounts[0]) < len(amounts):
            name, arrays = "output_padding", list(map(np.array, amounts))
            keywords[name] = self.parameter(name, arrays, variable(name)).tolist()
        return getattr(F, self.conv_name())(x, weight, bias, **keywords)

    def step(self, name: str, step: Step, x: Any) -> Any:
        if step.op in ("channel_add", "residual_add"):
            return self.add(name, step, x)
        return self.member(name, self.step_module(name, step))(x)

    def step_module(self, name: str, step: Step) -> Any:
        if step.op in _ACTIVATIONS:
            return _ACTIVATIONS[step.op]
        if step.bounds:
            return nn.Hardtanh(*step.bounds)
        if step.conv:
            weight = self.tensor(self.array(f"{name}_weight", step.operands[0].real()))
            return quoted(program.filled)(self.later_conv_module(nn, step.conv), weight=weight)
        if step.op != "batch_norm":
            raise Refusal("inexpressible", f"this adapter has no {step.op}")
        # The statistics stay in float32, as under autocast.
        statistics = {
            part: torch.tensor(self.array(f"{name}_{part}", operand.values))
            for part, operand in zip(_STATISTICS, step.operands)
        }
        module = getattr(nn, f"BatchNorm{self.rank}d")
        channels = len(step.operands[0].values)
        return quoted(program.filled)(module(channels, eps=BATCH_NORM_EPSILON), **statistics)

    def addend(self, name: str, step: Step) -> Any:
        if step.op == "residual_add":
            arrays = [operand.real() for operand in step.operands]
            return self.parameter(name, arrays, self.tensor(variable(name)))
        values = step.operands[0].real().reshape(1, -1, *[1] * self.rank)
        return self.member(name, self.tensor(self.array(name, values)))

    def add(self, name: str, step: Step, x: Any) -> Any:
        return torch.add(x, self.addend(name, step))


class FloatFunctional(FloatModule):
    """The convolution as a call to `torch.nn.functional`."""

    def conv(self, x: Any) -> Any:
        return self.functional_conv(x)
