"""A failing case as two programs: the bare call to paste, and one that runs on its own."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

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
    watched = ["x", *source.weights] if watch else []
    for index, call in enumerate(source.calls):
        listing.define("x", problem.inputs[index], Layout.of_input(problem))
        if not problem.geometries[index].possible:
            listing.lines += ["try:", f"    y = {call}", "except Exception:", "    pass", "else:"]
            listing.lines.append('    assert 0 in y.shape, "this convolution has no output"')
            continue
        if watched:
            listing.add(f"before = [{arrays.read_source('a')}.copy() for a in ({_all(watched)})]")
        listing.add(f"y = {call}")
        if watched:
            listing.add(f"for a, was in zip(({_all(watched)}), before):")
            listing.lines.append(
                f'    assert np.array_equal({arrays.read_source("a")}, was), "changed"'
            )
        if expected:
            _compare(listing, expected[index][0])
    return listing


def _all(names: list[str]) -> str:
    return ", ".join(names) + "," * (len(names) == 1)


def _compare(listing: Listing, expected: Expected) -> None:
    listing.add(f"actual = {listing.arrays.read_source('y')}")
    if np.array_equal(expected.low, expected.high):
        listing.define_numpy("expected", expected.low)
        listing.add("assert actual.shape == expected.shape")
        listing.add("np.testing.assert_array_equal(actual, expected)")
        return
    listing.define_numpy("low", expected.low)
    listing.define_numpy("high", expected.high)
    listing.add("assert actual.shape == low.shape")
    listing.add("assert ((low <= actual) & (actual <= high)).all()")
