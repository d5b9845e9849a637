"""A failing case as two programs: the bare call to paste, and one that runs on its own."""

from __future__ import annotations

import contextlib
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from convfuzz.backend import Reproducer
from convfuzz.function.arrays import Arrays
from convfuzz.function.listing import Listing
from convfuzz.function.operand import Layout
from convfuzz.function.subject import Subject
from convfuzz.function.target import Target
from convfuzz.problem import Expected, Problem

CALL = "call.py"
PROGRAM = "repro.py"


def export(
    subject: Subject, arrays: Arrays, problem: Problem, expected: Sequence[Sequence[Expected]]
) -> Reproducer:
    call = _listing(subject, arrays, problem, expected, watch=False)
    whole = _listing(subject, arrays, problem, expected, watch=True)
    program = _opening(subject.target) + whole.text()
    return Reproducer(
        {PROGRAM: program.encode(), CALL: call.text().encode(), **whole.files()},
        f'MALLOC_PERTURB_=128 "${{PYTHON:-python3}}" {PROGRAM}',
        "convfuzz puts NaN in new memory and around each argument. Without that, a function that "
        "reads such memory may be right by luck.",
    )


def _opening(target: Target) -> str:
    """Defines the function, and makes it a success to decline."""
    if target.origin is None:
        return f"# {target.name} cannot be imported, so paste this where it is defined.\n"
    origin = target.origin
    path = f"sys.path.insert(0, {origin.folder!r})\n" if origin.folder else ""
    return textwrap.dedent("""\
        import importlib
        import os
        import sys


        def exit_0_if_declined(kind, error, trace):
            sys.__excepthook__(kind, error, trace)
            if issubclass(kind, NotImplementedError):
                os._exit(0)


        sys.excepthook = exit_0_if_declined
        """) + (
        f"{path}{target.name} = importlib.import_module({origin.module!r}).{origin.attribute}\n\n"
    )


def _listing(
    subject: Subject,
    arrays: Arrays,
    problem: Problem,
    expected: Sequence[Sequence[Expected]],
    watch: bool,
) -> Listing:
    """With `watch`, it also asserts that the arguments do not change."""
    listing = Listing(arrays)
    source = subject.write(problem, listing)
    operands = {"input": "x", **source.weights}
    wanted = {name: operands[name] for name in problem.gradients if name in operands}
    watched = list(operands.values()) if watch else []
    for index, call in enumerate(source.calls):
        listing.define("x", problem.inputs[index], Layout.of_input(problem))
        if not problem.geometries[index].possible:
            listing.lines += ["try:", f"    y = {call}", "except Exception:", "    pass", "else:"]
            listing.lines.append('    assert 0 in y.shape, "this convolution has no output"')
            continue
        forward, backward, gradients = [f"y = {call}"], list[str](), list[str]()
        if wanted:
            forward, backward, gradients = arrays.differentiate_source(call, wanted)
            layout = Layout.of_output_gradient(problem)
            listing.define("dy", problem.output_gradients[index], layout)
        with _watching(listing, [*watched, "dy"] if watched and wanted else watched):
            for line in forward:
                listing.add(line)
            if expected:
                _compare(listing, "y", expected[index][0])
            for line in backward:
                listing.add(line)
        for gradient, right in zip(gradients, expected[index][1:] if expected else ()):
            if gradient.startswith("module"):  # It may merge axes.
                gradient += f".reshape{right.values.shape}"
            _compare(listing, gradient, right)
    return listing


@contextlib.contextmanager
def _watching(listing: Listing, names: list[str]) -> Iterator[None]:
    """Asserts that the lines added meanwhile leave these arrays as they are."""
    every, read = f"[{', '.join(names)}]", listing.arrays.read_source("a")
    if names:
        listing.add(f"before = [{read}.copy() for a in {every}]")
    yield
    if names:
        listing.add(f"for a, was in zip({every}, before):")
        listing.lines.append(f'    assert np.array_equal({read}, was, equal_nan=True), "changed"')


def _compare(listing: Listing, array: str, expected: Expected) -> None:
    listing.add(f"actual = {listing.arrays.read_source(array)}")
    if all(np.array_equal(end, expected.values, True) for end in (expected.low, expected.high)):
        listing.define_numpy("expected", expected.low)
        listing.add("assert actual.shape == expected.shape")
        listing.add("np.testing.assert_array_equal(actual, expected)")
        return
    listing.define_numpy("low", expected.low)
    listing.define_numpy("high", expected.high)
    listing.add("assert actual.shape == low.shape")
    right = "(low <= actual) & (actual <= high)"
    if np.isnan(expected.values).any():
        listing.define_numpy("expected", expected.values)
        right += " | np.isnan(actual) & np.isnan(expected)"
    listing.add(f"assert ({right}).all()")
