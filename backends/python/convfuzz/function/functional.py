"""A function in the manner of `torch.nn.functional.conv2d`."""

from __future__ import annotations

import re
from collections.abc import Mapping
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
from convfuzz.problem import Problem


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

    def _arguments(self, values: dict[str, Any], operands: Mapping[str, Any]) -> Arguments:
        values = {**values, "bias": operands.get("bias")}
        rest = self._signature.bind(values, signature.on_every_axis)
        return Arguments([operands["input"], operands["weight"], *rest.positional], rest.named)

    def build(self, problem: Problem, arrays: Arrays) -> Instance:
        values = [signature.values_of(conv) for conv in problem.geometries]
        for each in values:  # Any refusal comes before the first call.
            self._arguments(each, dict.fromkeys(("input", "weight")))
        weights = {"weight": Operand("weight", problem.weight, arrays, Layout.of_weight(problem))}
        if problem.bias:
            weights["bias"] = Operand("bias", problem.bias, arrays)

        def call(index: int, operands: Mapping[str, Any]) -> Any:
            arguments = self._arguments(values[index], operands)
            return self.target.callable(*arguments.positional, **arguments.named)

        def verify() -> None:
            for operand in weights.values():
                operand.verify()

        return Instance({name: operand.array for name, operand in weights.items()}, call, verify)

    def write(self, problem: Problem, listing: Listing) -> Source:
        weights: dict[str, str] = {}
        weights["weight"] = listing.define("weight", problem.weight, Layout.of_weight(problem))
        if problem.bias:
            weights["bias"] = listing.define("bias", problem.bias)
        operands = {"input": Name("x"), **weights}
        calls = [
            call_source(self.target.name, self._arguments(signature.values_of(conv), operands))
            for conv in problem.geometries
        ]
        return Source(calls, weights)
