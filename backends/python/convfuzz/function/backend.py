"""A subject behind the worker protocol."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from convfuzz import limits
from convfuzz.backend import (
    Backend,
    Description,
    Operator,
    Options,
    Progress,
    Refusal,
    Reproducer,
    Variant,
)
from convfuzz.function.arithmetic import numerics_of
from convfuzz.function.arrays import ARRAYS, Arrays, Backward, rounded
from convfuzz.function.export import export
from convfuzz.function.operand import Layout, Operand
from convfuzz.function.subject import Subject
from convfuzz.limits import Limit
from convfuzz.problem import Expected, Problem
from convfuzz.tensor import Tensor


def _limits(subject: Subject, arrays: Arrays) -> list[Limit]:
    settings = subject.settings
    other_op = "transposed" if settings.op == "conv" else "forward"
    only = settings.aims
    found = [
        Limit(f"it is a {settings.op}{settings.rank}d", other_op, f"!rank={settings.rank}"),
        limits.only_dtypes(f"it is checked in {', '.join(settings.dtypes)}", *settings.dtypes),
        Limit("its arrays have one type", "mixed_weights", "mixed_output"),
        Limit("it is one convolution", "before=pad", "followed"),
        Limit("it pads both ends alike", "pad_asymmetric"),
        Limit("it makes its own output", "output_channel_gap"),
        Limit("left out by `only`", *(t[1:] if t.startswith("!") else f"!{t}" for t in only)),
        Limit("left out by `skip`", *(terms.replace(",", " ") for terms in settings.skip)),
        *subject.limits,
    ]
    if not arrays.has_views:
        strided = ("layout=channels_last", "weight_layout=channels_last", "noncontiguous", "view")
        found.append(Limit("its arrays have no strides", *strided))
    return found


@contextlib.contextmanager
def _users_code(arrays: Arrays) -> Iterator[None]:
    """Makes a `Refusal` of any error, so that it counts against the function."""
    try:
        yield
    except Refusal:
        raise
    except NotImplementedError as error:
        raise Refusal("declined", re.sub(r"\d+", "N", str(error)) or "not implemented") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = (os.path.dirname(__file__), contextlib.__file__)
        theirs = [frame for frame in frames if not frame.filename.startswith(own)]
        reason = f"{type(error).__name__}: {error}".strip()
        if not arrays.is_usable():
            # After a stray access on a GPU, every later call would fail too.
            print(*traceback.format_list(theirs), reason, sep="", file=sys.stderr, flush=True)
            os.abort()
        place = f" (in {theirs[-1].name}, line {theirs[-1].lineno})" if theirs else ""
        raise Refusal("failed", reason.partition("\n")[0].rstrip(":") + place) from error


class _Calls(Operator):
    def __init__(self, subject: Subject, arrays: Arrays, problem: Problem) -> None:
        if arithmetic := subject.settings.arithmetic:
            self.numerics = numerics_of(arithmetic, problem)
        self._arrays, self._problem = arrays, problem
        with _users_code(arrays):
            self._instance = subject.build(problem, arrays)

    def run(self, index: int) -> list[Tensor]:
        problem = self._problem
        x = Operand("input", problem.inputs[index], self._arrays, Layout.of_input(problem))
        operands = {"input": x.array, **self._instance.weights}
        call = functools.partial(self._instance.call, index)
        with _users_code(self._arrays):
            if problem.gradients:
                wanted = [name for name in problem.gradients if name in operands]
                result, backward = self._arrays.differentiate(call, operands, wanted)
                outputs = [self._read(result)]
                outputs += self._gradients(index, outputs[0], backward)
            else:
                outputs = [self._read(call(operands))]
            x.verify()
            self._instance.verify()
        return outputs

    def _read(self, result: Any) -> Tensor:
        if not hasattr(result, "shape"):
            raise Refusal("failed", f"it returned {type(result).__name__}, not an array")
        values = self._arrays.read(result)
        if values.dtype.kind in "cOSU":
            raise Refusal("failed", f"it returned an array of {values.dtype}")
        return Tensor(self._problem.dtype, rounded(values, self._problem.dtype))

    def _gradients(self, index: int, result: Tensor, backward: Backward) -> list[Tensor]:
        problem, given = self._problem, self._problem.output_gradients[index]
        found: dict[str, Any] = {}
        # A result of another shape is the failure, which an error in the backward pass would hide.
        if problem.geometries[index].possible and result.values.shape == given.values.shape:
            layout = Layout.of_output_gradient(problem)
            dy = Operand("output's gradient", given, self._arrays, layout)
            found = dict(zip(problem.gradients, backward(dy.array)))
            dy.verify()
        shapes = {
            "input": problem.inputs[index].values.shape,
            "weight": problem.weight.values.shape,
            "bias": (problem.conv.out_channels,),
        }
        return [
            self._read(np.zeros(shapes[name]))
            if found.get(name) is None
            else self._read(found[name].reshape(shapes[name]))  # A module may merge axes.
            for name in problem.gradients
        ]


class FunctionBackend(Backend):
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._arrays = ARRAYS[subject.settings.arrays or "numpy"](subject.settings.device)
        self._limits = _limits(subject, self._arrays)
        if subject.settings.differentiates:
            self._arrays.import_autograd()

    def describe(self, options: Options) -> Description:
        arrays, subject = self._arrays, self._subject
        name, version = subject.target.name, f"on {arrays.package} {arrays.library.__version__}"
        try:
            device = arrays.device_name()
        except Exception as error:
            reason = f'{arrays.package} has no device "{arrays.device}" here: {error}'
            return Description(name, version, unavailable=reason)
        variant = Variant(
            numerics=numerics_of(subject.settings.arithmetic),
            avoid=limits.avoid(self._limits, *subject.hints),
        )
        # A device's kernels are compiled on their first call.
        seconds = 20 if device else 10
        features = subject.settings.features()
        return Description(
            name, version, [variant], device=device, timeout_seconds=seconds, features=features
        )

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        limits.enforce(self._limits, problem)
        return _Calls(self._subject, self._arrays, problem)

    def export(
        self, problem: Problem, variant: Options, expected: Sequence[Sequence[Expected]]
    ) -> Reproducer:
        limits.enforce(self._limits, problem)
        return export(self._subject, self._arrays, problem, expected)
