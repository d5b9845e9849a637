"""Writes a problem as a PyTorch model: its members, its `forward`, and that one's `arguments`."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

from convfuzz.backend import Refusal
from convfuzz.expression import Function, imported, quoted, variable
from convfuzz.frameworks.programs import torch_model as program
from convfuzz.limits import Limit
from convfuzz.problem import BATCH_NORM_EPSILON, Geometry, Problem, Step
from convfuzz.tensor import Array, Tensor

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

# The later operators that a worker must list among its features.
STEP_FEATURES = ("then=leaky_relu", "then=hardswish", "then=sigmoid")

_ACTIVATIONS = {
    "relu": nn.ReLU(),
    "relu6": nn.ReLU6(),
    "hardswish": nn.Hardswish(),
    "sigmoid": nn.Sigmoid(),
}
_TYPES = {"f32": "float", "f16": "half", "bf16": "bfloat16"}
_MODEL = variable("model")
_STATISTICS = ("weight", "bias", "running_mean", "running_var")


def given(**keywords: object) -> dict[str, object]:
    """The keywords that are not None, so that a call leaves out what the case leaves out."""
    return {key: value for key, value in keywords.items() if value is not None}


class Placement(NamedTuple):
    device: str | None = None
    order: str | None = None  # Of the tensors whose layout the case leaves to the backend.


_ON_THE_CPU = Placement()


class FloatModule:
    """The graph in floats with `torch.nn` modules. The other forms override its parts.

    Each method that takes `x` returns what becomes of it in `forward`.
    """

    takes_named_padding = True

    def __init__(
        self, problem: Problem, setup: Function | None = None, placement: Placement = _ON_THE_CPU
    ) -> None:
        """`setup` is the function that builds the model, for forms that need statements there."""
        self.problem = problem
        self.rank = problem.rank
        self.setup = setup or Function()
        self.placement = placement
        self.is_streamed = "size=streamed" in problem.traits
        self.tensors: dict[str, Array] = {}
        # What can have a gradient, in terms of a `model` and the `tensors` of one of its calls.
        self.sources: dict[str, object] = {"input": variable("tensors")[0]}
        self.feeds: dict[str, list[Array]] = {}  # For each parameter, its array in each run.
        self._arguments: list[object] = []
        self._members: dict[str, object] = {}
        self._buffers: dict[str, Any] = {}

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
        return quoted(program.make_model)(variable("forward"), self._buffers, **self._members)

    def calls(self) -> Any:
        """The tensors of every run, in a script that has `arguments` under that name."""
        return quoted(program.each_call)(variable("arguments"), variable("inputs"))

    def member(self, name: str, value: object) -> Any:
        self._members[name] = value
        return getattr(variable("self"), name)

    def buffer(self, name: str, tensor: object) -> Any:
        self._buffers[name] = tensor
        return getattr(variable("self"), name)

    def parameter(self, name: str, arrays: list[Array], conversion: object) -> Any:
        """Adds one to `forward`. `conversion` makes its tensor of the variable of that name."""
        self.feeds[name] = arrays
        self._arguments.append(conversion)
        return variable(name)

    def array(self, name: str, values: Array) -> Any:
        self.tensors[name] = values
        return variable(name)

    def reals(self, tensor: Tensor) -> Array:
        return tensor.values if self.is_streamed else tensor.real()

    def wrapped(self, array: Any) -> Any:
        """A numpy array as a tensor, which shares its memory only where a copy may not fit."""
        wrap = torch.as_tensor if self.is_streamed else torch.tensor
        return wrap(array, **given(device=self.placement.device))

    def tensor(self, array: Any) -> Any:
        """A numpy array as a tensor of the case's type."""
        tensor = self.wrapped(array)
        cast = {"f16": "half", "bf16": "bfloat16"}.get(self.problem.dtype)
        return getattr(tensor, cast)() if cast else tensor

    def ordered(self, tensor: Any, order: str | None) -> Any:
        if (order or self.placement.order) != "channels_last":
            return tensor
        if self.rank == 1:
            return quoted(program.channels_last_1d)(tensor)
        memory_format = torch.channels_last_3d if self.rank == 3 else torch.channels_last
        return tensor.clone(memory_format=memory_format)

    def viewed(self, name: str, array: Any, to_tensor: Callable[[Any], Any]) -> Any:
        """The view that the case asks for of that tensor, or None."""
        if (view := self.problem.case.get(f"{name}_view")) is None:
            return None
        order, step = view.get("order") or list(range(self.rank + 2)), view.get("step", 1)
        if step == 0:
            return to_tensor(quoted(program.first_value)(array)).expand(array.shape)
        memory = to_tensor(quoted(program.spread)(array, order, step))
        return quoted(program.viewed)(memory, order, step)

    def has_no_layout(self, name: str) -> bool:
        """Whether an invalid shape gives that tensor other dimensions than its layout names."""
        shape = self.problem.invalid.get(f"{name}_shape")
        return shape is not None and len(shape) != self.rank + 2

    def output_gradient(self, array: Any) -> Any:
        return self.viewed("output_gradient", array, self.tensor) or self.tensor(array)

    def input_arrays(self) -> list[Array]:
        return [self.reals(tensor) for tensor in self.problem.inputs]

    def input_tensor(self, array: Any) -> Any:
        return self.tensor(array)

    def input(self) -> Any:
        return self.parameter("x", self.input_arrays(), self.laid_out_input(variable("x")))

    def laid_out_input(self, x: Any) -> Any:
        if self.has_no_layout("input"):
            return self.input_tensor(x)
        if view := self.viewed("input", x, self.input_tensor):
            return view
        layout = self.problem.layout
        gaps = [0, layout.get("input_channel_gap", 0), *[0] * (self.rank - 1)]
        gaps.append(layout.get("input_row_gap", 0))
        x = quoted(program.with_gaps)(x, gaps) if any(gaps) else x
        x = self.ordered(self.input_tensor(x), layout.get("order"))
        return quoted(program.between_gaps)(x, gaps) if any(gaps) else x

    def output(self, x: Any) -> Any:
        return x

    def spelled(self, argument: str) -> object:
        """An argument as the case spells it; None if the case leaves it out."""
        value = self.problem.invalid.get(argument, self.problem.case.get(argument))
        return self.problem.conv.each(argument) if isinstance(value, dict) else value

    def padding(self) -> object:
        """The padding as spelled where PyTorch has that spelling, and otherwise as amounts."""
        problem = self.problem
        if "padding" in problem.invalid:
            return problem.invalid["padding"]
        padding = problem.case.get("padding")
        strings = self.takes_named_padding and program.HAS_NAMED_PADDING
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
            groups=self.spelled("groups"),
        )

    def conv_module(self, namespace: Any, kind: str = "Conv") -> Any:
        problem = self.problem
        kernel = problem.case["kernel"]
        # Modules document no one-element kernel size.
        kernel = problem.conv.each("kernel") if isinstance(kernel, list) else kernel
        module = getattr(namespace, f"{kind}{'Transpose' * problem.transposed}{self.rank}d")
        keywords = {**self.conv_keywords(), **given(bias=None if problem.bias else False)}
        sizes = (self.spelled("out_channels"), problem.invalid.get("kernel", kernel))
        return module(problem.conv.in_channels, *sizes, **keywords)

    def conv_name(self) -> str:
        """Of the function, in each namespace that has one."""
        return f"conv{'_transpose' * self.problem.transposed}{self.rank}d"

    def later_conv_module(self, namespace: Any, conv: Geometry) -> Any:
        axis = conv.axes[0]
        sizes = (conv.in_channels, conv.out_channels, axis.kernel, axis.stride, axis.pad_begin)
        return getattr(namespace, f"Conv{self.rank}d")(*sizes, groups=conv.groups, bias=False)

    def weight_array(self) -> Array:
        weight = self.problem.weight
        return self.problem.real_weight() if weight.scales else self.reals(weight)

    def weight_tensor(self, array: Any) -> Any:
        return self.tensor(array)

    def weight(self, array: Any) -> Any:
        if self.has_no_layout("weight"):
            return self.weight_tensor(array)
        view = self.viewed("weight", array, self.weight_tensor)
        order = self.problem.case.get("weight_layout")
        return view or self.ordered(self.weight_tensor(array), order)

    def bias(self) -> Any:
        bias = self.problem.bias
        return self.tensor(self.array("bias", bias.real())) if bias else None

    def conv(self, x: Any) -> Any:
        if self.problem.case.get("runtime_weights"):
            return self.functional_conv(x)
        self.sources.update(weight=_MODEL.conv.weight, bias=_MODEL.conv.bias)
        if self.problem.invalid.keys() & {"kernel", "out_channels"}:
            # These only shape the module's own parameters, so it keeps them.
            dtype = getattr(torch, _TYPES[self.problem.dtype])
            return self.member("conv", self.conv_module(nn).to(dtype))(x)
        weight = self.weight(self.array("weight", self.weight_array()))
        tensors = given(weight=weight, bias=self.bias())
        return self.member("conv", quoted(program.filled)(self.conv_module(nn), **tensors))(x)

    def functional_conv(self, x: Any) -> Any:
        problem, keywords = self.problem, self.conv_keywords()
        self.sources.update(weight=_MODEL.weight, bias=_MODEL.bias)
        if problem.case.get("runtime_weights"):
            self.sources["weight"] = variable("tensors")[len(self.feeds)]
            arrays = [self.weight_array()] * len(problem.inputs)
            weight = self.parameter("weight", arrays, self.weight(variable("weight")))
        else:
            tensor = self.weight(self.array("weight", self.weight_array()))
            weight = self.member("weight", nn.Parameter(tensor))
        bias = self.member("bias", nn.Parameter(self.bias())) if problem.bias else None
        amounts = [conv.each("output_padding") for conv in problem.geometries]
        if amounts.count(amounts[0]) < len(amounts) and "output_padding" not in problem.invalid:
            name, arrays = "output_padding", list(map(np.array, amounts))
            keywords[name] = self.parameter(name, arrays, variable(name)).tolist()
        return self.convolve(x, weight, bias, keywords)

    def convolve(self, x: Any, weight: Any, bias: Any, keywords: dict[str, object]) -> Any:
        return getattr(F, self.conv_name())(x, weight, bias, **keywords)

    def step(self, name: str, step: Step, x: Any) -> Any:
        if step.op in ("channel_add", "residual_add"):
            return self.add(name, step, x)
        return self.member(name, self.step_module(name, step))(x)

    def step_module(self, name: str, step: Step) -> Any:
        if step.op in _ACTIVATIONS:
            return _ACTIVATIONS[step.op]
        if step.op == "leaky_relu":
            return nn.LeakyReLU(step.fields["slope"])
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
            arrays = [self.reals(operand) for operand in step.operands]
            return self.parameter(name, arrays, self.tensor(variable(name)))
        values = step.operands[0].real().reshape(1, -1, *[1] * self.rank)
        return self.buffer(name, self.tensor(self.array(name, values)))

    def add(self, name: str, step: Step, x: Any) -> Any:
        return torch.add(x, self.addend(name, step))


class FloatFunctional(FloatModule):
    """The convolution as a call to `torch.nn.functional`."""

    def conv(self, x: Any) -> Any:
        return self.functional_conv(x)

    def convolve(self, x: Any, weight: Any, bias: Any, keywords: dict[str, object]) -> Any:
        problem = self.problem
        # That operator takes one amount for both ends.
        is_symmetric = "pad_asymmetric" not in problem.traits
        if problem.invalid and problem.gradients and program.HAS_BACKWARD_OPERATOR and is_symmetric:
            self._backward_alone(x, weight)
        return super().convolve(x, weight, bias, keywords)

    def listed(self, argument: str) -> object:
        return self.problem.amounts(argument, "pad_begin" if argument == "padding" else argument)

    def _backward_alone(self, x: Any, weight: Any) -> None:
        """Gives the invalid arguments of a case with gradients to the backward operator too."""
        problem, conv, listed = self.problem, self.problem.conv, self.listed
        shapes = [
            np.array([shape[0], conv.out_channels, *geometry.each("output")])
            for shape, geometry in zip(problem.case["inputs"], problem.geometries)
        ]
        backward = quoted(program.backward_alone)(
            x,
            weight,
            self.parameter("output_shape", shapes, variable("output_shape")),
            list(problem.bias.values.shape) if problem.bias else None,
            listed("stride"),
            listed("padding"),
            listed("dilation"),
            problem.transposed,
            listed("output_padding"),
            problem.invalid.get("groups", conv.groups),
            [name in problem.gradients for name in ("input", "weight", "bias")],
        )
        self.forward.do(backward)
