"""A class built like `torch.nn.Conv2d`: made once for a case, given weights, and called."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from convfuzz.backend import Refusal
from convfuzz.function import signature
from convfuzz.function.arrays import TYPE_NAMES, Arrays
from convfuzz.function.listing import Listing, call_source
from convfuzz.function.settings import Settings
from convfuzz.function.signature import Arguments, Signature
from convfuzz.function.subject import Instance, Source, Subject
from convfuzz.function.target import Target
from convfuzz.limits import Limit
from convfuzz.problem import Problem
from convfuzz.tensor import Tensor

SIZES = ["in_channels", "out_channels", "kernel_size"]
OWN_WEIGHTS = Limit(
    "a module lays out its own weights", "weight_layout=channels_last", "weight_view"
)
_ROLES = ("weight", "bias")  # In the order of a module's state.


def is_torch_module(kind: type) -> bool:
    return any(base.__module__ == "torch.nn.modules.module" for base in kind.__mro__)


class Module(Subject):
    def __init__(self, target: Target, settings: Settings) -> None:
        kind = target.callable
        names = [target.name, *(base.__name__ for base in kind.__mro__)]
        settings = signature.with_op_and_rank(settings, names)
        self.target = target
        self.settings = replace(settings, arrays=settings.arrays or _arrays_of(kind))
        known = SIZES + signature.argument_names(settings)
        self.signature = Signature.of(
            target.name, signature.parameters_of(target.name, kind), known
        )
        for name in ("in_channels", "out_channels"):
            if not self.signature.takes(name):
                raise TypeError(f"the constructor of {target.name} must take {name}")
        self.limits = limits = [OWN_WEIGHTS, *self.signature.limits()]
        if not self.signature.takes("kernel_size"):
            limits.append(Limit("it has no parameter kernel_size", "spatial_kernel"))
        self.hints = [*self.signature.hints(settings.rank or 0), "output_padding_changes"]

    def arguments(self, values: dict[str, Any]) -> Arguments:
        """What the constructor gets for a convolution with these `values`."""
        return self.signature.bind(values, signature.on_every_axis)

    def _arguments_for(self, problem: Problem) -> Arguments:
        values = signature.values_of(problem.conv)
        if any(signature.values_of(conv) != values for conv in problem.geometries):
            raise Refusal("inexpressible", "a module pads every input alike")
        return self.arguments({**values, "bias": problem.bias is not None})

    def _construct(self, arguments: Arguments, arrays: Arrays) -> Any:
        if is_torch_module(self.target.callable):
            arrays.library.default_generator.manual_seed(0)
        return self.target.callable(*arguments.positional, **arguments.named)

    def _state(self, module: Any, problem: Problem) -> dict[str, Tensor]:
        """The case's tensors, by the names and in the shapes that the module has for them."""
        if not is_torch_module(type(module)):
            return {"weight": problem.weight, **({"bias": problem.bias} if problem.bias else {})}
        held = dict(module.named_parameters()) or dict(module.named_buffers())
        biases = [name for name in held if "bias" in name.rpartition(".")[2]]
        weights = [name for name in held if name not in biases]
        if len(weights) != 1 or len(biases) > 1:
            raise Refusal(
                "harness_error",
                f"{self.target.name} must hold one weight and at most one bias, not {list(held)}",
            )
        state = {weights[0]: problem.weight}
        # A bias that the constructor was told to leave out keeps its values, and so shows.
        if biases and (problem.bias or not self.signature.takes("bias")):
            zeros = Tensor(problem.dtype, np.zeros(problem.conv.out_channels, np.float32))
            state[biases[0]] = problem.bias or zeros
        return {name: _reshaped(name, one, tuple(held[name].shape)) for name, one in state.items()}

    def build(self, problem: Problem, arrays: Arrays) -> Instance:
        module = self._construct(self._arguments_for(problem), arrays)
        state = self._state(module, problem)
        made = {name: arrays.make(one.values, one.dtype) for name, one in state.items()}
        if is_torch_module(type(module)):
            module.to(arrays.device or "cpu", getattr(arrays.library, TYPE_NAMES[problem.dtype]))
            module.eval().load_state_dict(made, strict=False)
        else:
            _assign(module, made)

        def held(name: str) -> Any:
            return operator.attrgetter(name)(module)

        def call(_: int, operands: Mapping[str, Any]) -> Any:
            if not (problem.gradients and arrays.traces):
                return module(operands["input"])
            _assign(module, {name: operands[name] for name in made})
            try:
                return module(operands["input"])
            finally:
                _assign(module, made)

        def verify() -> None:
            for name, tensor in state.items():
                if not np.array_equal(arrays.read(held(name)), tensor.values):
                    raise Refusal("memory", f"it changed its {name}")

        return Instance(dict(zip(_ROLES, map(held, state))), call, verify)

    def write(self, problem: Problem, listing: Listing) -> Source:
        arguments = self._arguments_for(problem)
        listing.add(f"module = {call_source(self.target.name, arguments)}")
        calls = ["module(x)"] * len(problem.inputs)
        try:
            state = self._state(self._construct(arguments, listing.arrays), problem)
        except Exception:  # Then the line above is the failure.
            return Source(calls, {})
        names = {key: listing.define(role, state[key]) for key, role in zip(state, _ROLES)}
        if is_torch_module(self.target.callable):
            device = listing.arrays.device or "cpu"
            listing.add(f'module.to("{device}", torch.{TYPE_NAMES[problem.dtype]}).eval()')
            listing.add(f"module.load_state_dict({names}, strict=False)")
            if problem.gradients:
                listing.add("module.requires_grad_(False)")
        elif problem.gradients and listing.arrays.traces:
            assigned = "".join(f'setattr(module, "{key}", {key}) or ' for key in names)
            return Source([assigned + call for call in calls], dict(names))
        else:
            listing.lines += [f"module.{key} = {name}" for key, name in names.items()]
        paths = (re.sub(r"\.(\d+)", r"[\1]", f"module.{key}") for key in names)
        return Source(calls, dict(zip(_ROLES, paths)))


def _assign(module: Any, attributes: Mapping[str, Any]) -> None:
    for name, array in attributes.items():
        setattr(module, name, array)


def _arrays_of(kind: type) -> str:
    if is_torch_module(kind):
        return "torch"
    if not any("__call__" in vars(base) for base in kind.__mro__):
        raise TypeError(f"an instance of {kind.__name__} cannot be called")
    parameters = signature.parameters_of(kind.__name__, kind.__call__)
    return signature.arrays_named_by(parameters[:2][-1].annotation, kind.__call__)


def _reshaped(name: str, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A module may drop axes of 1, or merge neighbours. Any other order cannot be guessed."""
    ours, theirs = (
        {1, *itertools.accumulate(sizes, operator.mul)} for sizes in (tensor.values.shape, shape)
    )
    if not theirs <= ours or max(theirs) != max(ours):
        raise Refusal("failed", f"its {name} has the shape {shape}, not {tensor.values.shape}")
    return replace(tensor, values=tensor.values.reshape(shape))
