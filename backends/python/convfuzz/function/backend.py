"""A subject behind the worker protocol."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence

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
from convfuzz.function.arrays import ARRAYS, Arrays, rounded
from convfuzz.function.export import export
from convfuzz.function.operand import Layout, Operand
from convfuzz.function.subject import Subject
from convfuzz.limits import Limit
from convfuzz.problem import Expected, Problem
from convfuzz.tensor import Tensor


def _limits(subject: Subject, arrays: Arrays) -> list[Limit]:
    settings = subject.settings
    other_op = "transposed" if settings.op == "conv" else "forward"
    only = [term for terms in settings.only for term in terms.split(",")]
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
        strided = ("layout=channels_last", "weight_layout=channels_last", "noncontiguous")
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
        self.numerics = numerics_of(subject.settings.arithmetic, problem)
        self._arrays, self._problem = arrays, problem
        with _users_code(arrays):
            self._instance = subject.build(problem, arrays)

    def run(self, index: int) -> list[Tensor]:
        problem = self._problem
        x = Operand("input", problem.inputs[index], self._arrays, Layout.of_input(problem))
        with _users_code(self._arrays):
            result = self._instance.call(index, x.array)
            if not hasattr(result, "shape"):
                raise Refusal("failed", f"it returned {type(result).__name__}, not an array")
            values = self._arrays.read(result)
            if values.dtype.kind in "cOSU":
                raise Refusal("failed", f"it returned an array of {values.dtype}")
            x.verify()
            self._instance.verify()
        return [Tensor(problem.dtype, rounded(values, problem.dtype))]


class FunctionBackend(Backend):
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._arrays = ARRAYS[subject.settings.arrays or "numpy"](subject.settings.device)
        self._limits = _limits(subject, self._arrays)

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
        return Description(name, version, [variant], device=device, timeout_seconds=seconds)

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        limits.enforce(self._limits, problem)
        return _Calls(self._subject, self._arrays, problem)

    def export(
        self, problem: Problem, variant: Options, expected: Sequence[Sequence[Expected]]
    ) -> Reproducer:
        limits.enforce(self._limits, problem)
        return export(self._subject, self._arrays, problem, expected)
