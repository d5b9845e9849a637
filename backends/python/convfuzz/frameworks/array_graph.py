"""Writes a problem as one pure function of arrays, for frameworks that trace such a function."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

import numpy as np

from convfuzz.backend import Numerics
from convfuzz.expression import Function, variable
from convfuzz.limits import Limit
from convfuzz.problem import Geometry, Problem, Step
from convfuzz.tensor import Array, Tensor

CURVES = ("then=leaky_relu", "then=hardswish", "then=sigmoid")
GRADIENTS = ("gradient=input", "gradient=weight", "gradient=bias")
LIMITS = [
    Limit("arrays are dense", "noncontiguous", "view=strided"),
    Limit("a function has one output padding", "output_padding_changes"),
    Limit("a function reads these sizes from its weight", "invalid=kernel", "invalid=out_channels"),
]
TYPES = {"f16": "float16", "bf16": "bfloat16"}  # Any other tensor is given as float32.


class Orders(NamedTuple):
    """Each tensor's logical axes, in the order in which the framework gets or gives them."""

    input: list[int]
    weight: list[int]
    output: list[int]


def channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank + 2), 1]


def own_numerics(problem: Problem) -> Numerics:
    """What the function's own operators round, whatever the kernels do."""
    if not problem.bias or problem.output.dtype not in TYPES:
        return Numerics()
    source = "the convolution takes no bias, so that is added to its result in 16 bits"
    return Numerics(accumulator=problem.output.dtype, source=source)


class ArrayGraph(abc.ABC):
    """`forward` takes the `feeds`, and returns the result and each second consumer's value."""

    def __init__(self, problem: Problem, orders: Orders) -> None:
        self.problem, self.orders = problem, orders
        self.tensors: dict[str, Array] = {}
        self.feeds: dict[str, list[Array]] = {}  # For each parameter, its array in each run.
        self.types: list[str] = []  # Of each feed.
        self.forward = forward = Function()

        x = self._feed("input", problem.inputs, orders.input)
        for pad in problem.before:
            amounts = [[0, 0], [0, 0], *pad.padding]
            x = forward.assign("x", self.pad(x, pad.mode, [amounts[a] for a in orders.input]))
        weight = Tensor("f32", problem.real_weight()) if problem.weight.scales else problem.weight
        x = forward.assign("x", self.convolve(x, self._parameter("weight", weight, orders.weight)))
        if problem.bias:
            x = forward.assign("x", self.add_bias(x, self._parameter("bias", problem.bias, [0])))
        seen = []
        for index, step in enumerate(problem.then):
            if step.op == "second_consumer":
                seen.append(forward.assign(f"then{index}", x))
            else:
                x = forward.assign("x", self._step(f"then{index}", step, x))
        forward.returns([x, *seen])
        forward.parameters += [_name(feed) for feed in self.feeds]

        # The places among the feeds of what is differentiated. The output's gradient comes last.
        self.sources = [list(self.feeds).index(name) for name in problem.gradients]
        if problem.gradients:
            self._feed("gradient", problem.output_gradients, orders.output)
        own = {"input": orders.input, "weight": orders.weight, "bias": [0]}
        self.output_orders = [orders.output] * (1 + len(seen))
        self.output_orders += [own[name] for name in problem.gradients]

    @property
    def inputs(self) -> list[tuple[Array, ...]]:
        return list(zip(*self.feeds.values()))

    def padding_pairs(self) -> list[tuple[int, int]]:
        return list(
            zip(
                self.problem.amounts("padding", "pad_begin"),
                self.problem.amounts("padding", "pad_end"),
            )
        )

    @abc.abstractmethod
    def constant(self, array: Any, dtype: str) -> Any: ...

    @abc.abstractmethod
    def pad(self, x: Any, mode: str, amounts: list[list[int]]) -> Any: ...

    @abc.abstractmethod
    def convolve(self, x: Any, weight: Any) -> Any: ...

    @abc.abstractmethod
    def convolve_again(self, x: Any, weight: Any, conv: Geometry) -> Any: ...

    @abc.abstractmethod
    def add_bias(self, x: Any, bias: Any) -> Any: ...

    @abc.abstractmethod
    def apply(self, step: Step, x: Any, *operands: Any) -> Any:
        """Any step but a convolution. The operands broadcast against `x`."""

    def _step(self, name: str, step: Step, x: Any) -> Any:
        if step.conv:
            weight = self._constant(name, step.operands[0], self.orders.weight)
            return self.convolve_again(x, weight, step.conv)
        if step.op == "residual_add":
            return self.apply(step, x, self._feed(name, step.operands, self.orders.output))
        # A value per channel broadcasts from the channel axis on.
        later_axes = self.orders.output[self.orders.output.index(1) + 1 :]
        shape = (-1, *[1] * len(later_axes))
        operands = [
            self._constant(f"{name}_{index}", Tensor(each.dtype, each.real().reshape(shape)), [])
            for index, each in enumerate(step.operands)
        ]
        return self.apply(step, x, *operands)

    def _parameter(self, name: str, tensor: Tensor, order: list[int]) -> Any:
        is_fed = name == "weight" and "runtime_weights" in self.problem.traits
        if is_fed or name in self.problem.gradients:
            return self._feed(name, [tensor] * len(self.problem.inputs), order)
        return self._constant(name, tensor, order)

    def _feed(self, name: str, tensors: list[Tensor], order: list[int]) -> Any:
        self.feeds[name] = [_ordered(tensor, order) for tensor in tensors]
        self.types.append(TYPES.get(tensors[0].dtype, "float32"))
        return variable(_name(name))

    def _constant(self, name: str, tensor: Tensor, order: list[int]) -> Any:
        self.tensors[name] = _ordered(tensor, order)
        return self.constant(variable(name), TYPES.get(tensor.dtype, "float32"))


def _name(feed: str) -> str:
    return "x" if feed == "input" else feed


def _ordered(tensor: Tensor, order: list[int]) -> Array:
    """An invalid shape may have other axes than the order names."""
    array = tensor.real()
    return np.array(array.transpose(order) if array.ndim == len(order) else array, order="C")
