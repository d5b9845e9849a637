"""The end of every exported script: what runs it, and exits 0 only if the library is right."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Callable

import numpy as np

from convfuzz.tensor import Array

Stage = Callable[..., Any]
Run = Callable[..., Sequence[Array]]
Declines = Callable[[Exception, str], bool]
Answers = Sequence[Sequence[Array]]


def declines(error: Exception, stage: str) -> bool:
    return isinstance(error, NotImplementedError)


def in_both_spellings(declines: Declines, respelled: str) -> Declines:
    """`respelled` has each argument as a full list, and the padding as amounts."""

    def declines_both(error: Exception, stage: str) -> bool:
        if not declines(error, stage):
            return False
        if subprocess.run([sys.executable, respelled], capture_output=True).returncode == 0:
            sys.exit(f"declined what it accepts in another spelling: {error}")
        return True

    return declines_both


def check_accepted(stages: Sequence[Stage], run: Run, inputs: list[Sequence[Array]]) -> None:
    """Exits 0 if the library accepts this spelling of the convolution in repro.py."""
    operator = stages[0]()
    for stage in stages[1:]:
        operator = stage(operator)
    for arrays in inputs:
        run(operator, *arrays)


def prepare_operator(stages: Sequence[Stage], refusal: Callable[[Exception, str], str]) -> Any:
    state: tuple[object, ...] = ()
    for stage in stages:
        try:
            state = (stage(*state),)
        except Exception as error:
            print(refusal(error, stage.__name__))
            sys.exit(0)
    return state


def is_admitted(expected: Array, low: Array, high: Array, actual: Array) -> Array:
    """NaN is right where it is expected, and where a sum may overflow both ways."""
    may_be_nan = np.isnan(expected) | ((low == -np.inf) & (high == np.inf))
    return np.where(np.isnan(actual), may_be_nan, (low <= actual) & (actual <= high))


def compare_outputs(outputs: Sequence[Array], answers: Answers) -> None:
    """Each answer is the right output, or the lowest and the highest right outputs.

    A third array has a NaN wherever that is right too.
    """
    for number, (actual, bounds) in enumerate(zip(outputs, answers)):
        low, high, expected = [*bounds, bounds[0], bounds[0]][:3]
        which = f"output {number}: " if len(answers) > 1 else ""
        if actual.shape != low.shape:
            sys.exit(f"{which}wrong shape: {actual.shape}, not {low.shape}")
        if len(wrong := np.argwhere(~is_admitted(expected, low, high, actual))):
            at = tuple(wrong[0].tolist())
            first = f"{actual[at]} at {at}, not {low[at]} to {high[at]}"
            sys.exit(f"{which}{len(wrong)} of {low.size} values are wrong: {first}")


def check_outputs(
    stages: Sequence[Stage],
    run: Run,
    declines: Declines,
    inputs: list[Sequence[Array]],
    expected: list[Answers],
) -> None:
    def refusal(error: Exception, stage: str) -> str:
        if not declines(error, stage):
            raise error
        return f"declined: {error}"

    operator, used, outcome = prepare_operator(stages, refusal), False, "right"
    # The last input runs twice, since a run may damage the operator.
    for arrays, answers in zip(inputs + inputs[-1:], expected + expected[-1:]):
        try:
            outputs, used = run(*operator, *arrays), True
        except Exception as error:
            outcome = refusal(error, "run")
            if used:
                with suppress(Exception):
                    run(*prepare_operator(stages, refusal), *arrays)
                    sys.exit(f"declined what it accepts on a fresh operator: {error}")
            operator, used = prepare_operator(stages, refusal), False
        else:
            compare_outputs(outputs, answers)
    print(outcome)


def check_impossible(
    stages: Sequence[Stage],
    run: Run,
    inputs: list[Sequence[Array]],
    expected: list[Answers | None],
    has_gradients: bool = False,
) -> None:
    """An error is a right answer, and for an input with None any output but an empty one is not."""

    def refusal(error: Exception, stage: str) -> str:
        if type(error).__name__ == "BrokenContract":
            raise error
        return f"rightly refused: {error}"

    operator, outcome = prepare_operator(stages, refusal), "right"
    for arrays, answers in zip(inputs + inputs[-1:], expected + expected[-1:]):
        try:
            outputs = run(*operator, *arrays)
        except Exception as error:
            operator, outcome = prepare_operator(stages, refusal), refusal(error, "run")
            continue
        # The gradients of an empty result are not empty.
        shapes = [output.shape for output in (outputs[:1] if has_gradients else outputs)]
        if answers is None and any(min(shape, default=1) != 0 for shape in shapes):
            sys.exit(f"an impossible convolution gave outputs of the shapes {shapes}")
        compare_outputs(outputs, answers or [])
    print(outcome)
