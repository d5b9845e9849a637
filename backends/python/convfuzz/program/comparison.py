"""Writes what an output is compared with: its definition if that will do, or else the oracle's."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from convfuzz.problem import Expected, Problem
from convfuzz.program.definition import definition
from convfuzz.program.tensors import Tensors
from convfuzz.tensor import Array

_MOST_ITERATIONS = 500_000  # Of a loop in Python.
_MOST_LISTED = 16  # Elements of an output that is known to be wrong.


class Comparison(NamedTuple):
    before: list[str]  # Statements that prepare it.
    check: str


def by_definition(
    problem: Problem, tensors: Tensors, run: int, output: int, answer: Expected
) -> Comparison | None:
    """None unless it admits all that the oracle does, and not what the library gave."""
    lines = definition(problem, tensors, run, output, answer.in_codes)
    if not lines or max(answer.low.size, problem.inputs[run].values.size) > _MOST_ITERATIONS:
        return None
    names: dict[str, Any] = {"np": np, **tensors.arrays()}
    with np.errstate(all="ignore"):
        try:
            exec("\n".join(lines), names)
        except ValueError:  # As where scales vary along two axes of a weight.
            return None
        plain: Array = names["expected"]
        if plain.shape != answer.low.shape:
            return None
        finite = np.isfinite(plain)
        if not np.array_equal(plain[~finite], answer.values[~finite], equal_nan=True):
            return None
        below, above = (plain - answer.low)[finite], (answer.high - plain)[finite]
        tolerance = _rounded_up(np.maximum(below, above).max(initial=0))
        if answer.observed is not None:
            tells = not np.allclose(answer.observed, plain, 0, tolerance, equal_nan=True)
        else:
            tells = problem.shows == "output" or bool((np.minimum(below, above) >= 0).all())
    if not tells or not math.isfinite(tolerance):
        return None
    check = f"np.testing.assert_allclose(outputs[{output}], expected, rtol=0, atol={tolerance:g})"
    return Comparison(lines, check)


def _rounded_up(amount: float) -> float:
    """To two digits."""
    if not 0 < amount < math.inf:
        return amount
    unit = 10.0 ** (math.floor(math.log10(amount)) - 1)
    return float(f"{math.ceil(amount / unit) * unit:.3g}")


def by_bounds(tensors: Tensors, output: int, answer: Expected, suffix: str) -> Comparison:
    """Of an output that is known to be wrong, only the first wrong elements are listed."""
    low, high, may_be_nan = answer.low.ravel(), answer.high.ravel(), answer.admits(np.nan).ravel()
    actual = f"outputs[{output}].ravel()"
    if answer.observed is not None and low.size > _MOST_LISTED:
        places = np.flatnonzero(~answer.admits(answer.observed))[:_MOST_LISTED]
        low, high, may_be_nan = low[places], high[places], may_be_nan[places]
        actual += f"[{places.tolist()}]"
    before = [f"low{suffix} = {tensors.literal(low)}", f"high{suffix} = {tensors.literal(high)}"]
    holds = f"(low{suffix} <= actual) & (actual <= high{suffix})"
    if may_be_nan.any():
        holds = f"{holds} | np.isnan(actual) & ({tensors.literal(may_be_nan.astype(np.uint8))} > 0)"
    check = [
        f"assert outputs[{output}].shape == {answer.low.shape}, outputs[{output}].shape",
        f"actual = {actual}",
        f'assert np.all({holds}), f"{{actual}} is not in {{low{suffix}}} to {{high{suffix}}}"',
    ]
    return Comparison(before, "\n".join(check))
