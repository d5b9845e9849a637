"""A function in the manner of `torch.nn.functional.conv2d`."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from convfuzz.function import signature
from convfuzz.function.arrays import Arrays
from convfuzz.function.listing import Listing, Name, call_source
from convfuzz.function.operand import Layout, Operand
from convfuzz.function.settings import Settings
from convfuzz.function.signature import Arguments, Parameter, Signature
from convfuzz.function.subject import Instance, Source, Subject
from convfuzz.function.target import Target
from convfuzz.limits import Limit
from convfuzz.problem import Geometry, Problem


def _needs_an_array(bias: Parameter) -> bool:
    if bias.default is not Parameter.empty or bias.annotation is Parameter.empty:
        return False
    return not re.search(r"None|Optional|^(typing\.)?Any$", str(bias.annotation))


class Function(Subject):
    def __init__(self, target: Target, settings: Settings) -> None:
        name = target.name
        first, rest = signature.split_arrays(name, signature.parameters_of(name, target.callable))
        settings = signature.with_op_and_rank(settings, [name])
        arrays = settings.arrays or signature.arrays_named_by(first.annotation, target.callable)
        self.target, self.settings = target, replace(settings, arrays=arrays)
        self._signature = Signature.of(name, rest, signature.argument_names(settings))
        self.limits = limits = self._signature.limits()
        if (bias := self._signature.parameters.get("bias")) and _needs_an_array(bias):
            limits.append(Limit("its bias cannot be None", "!bias"))
        self.hints = self._signature.hints(settings.rank or 0)

    def _arguments(self, conv: Geometry, x: Any, weight: Any, bias: Any) -> Arguments:
        values = {**signature.values_of(conv), "bias": bias}
        rest = self._signature.bind(values, signature.on_every_axis)
        return Arguments([x, weight, *rest.positional], rest.named)

    def build(self, problem: Problem, arrays: Arrays) -> Instance:
        for conv in problem.geometries:
            self._arguments(conv, None, None, None)  # Any refusal comes before the first call.
        weight = Operand("weight", problem.weight, arrays, Layout.of_weight(problem))
        bias = Operand("bias", problem.bias, arrays) if problem.bias else None

        def call(index: int, x: Any) -> Any:
            conv = problem.geometries[index]
            arguments = self._arguments(conv, x, weight.array, bias.array if bias else None)
            return self.target.callable(*arguments.positional, **arguments.named)

        def verify() -> None:
            weight.verify()
            if bias:
                bias.verify()

        return Instance(call, verify)

    def write(self, problem: Problem, listing: Listing) -> Source:
        weight = listing.define("weight", problem.weight, Layout.of_weight(problem))
        bias = listing.define("bias", problem.bias) if problem.bias else None
        calls = [
            call_source(self.target.name, self._arguments(conv, Name("x"), weight, bias))
            for conv in problem.geometries
        ]
        return Source(calls, [weight, bias] if bias else [weight])
