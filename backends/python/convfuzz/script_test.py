from __future__ import annotations

from math import inf, nan

import numpy as np
import pytest

from convfuzz.problem import Expected
from convfuzz.script import Script, summarize


# The rule is that of harness/tensor/admitted.h.
@pytest.mark.parametrize(
    ("expected", "low", "high", "right", "wrong"),
    [
        (1, 1, 1, [1], [0, 2, inf, -inf, nan]),
        (0, 0, 0, [0, -0.0], [5e-324, nan]),
        (1, 0, 2, [0, 1, 2], [-1, 3, nan]),
        (inf, inf, inf, [inf], [1e308, -inf, nan]),
        (1, 0, inf, [0, inf], [-inf, nan]),
        (1, -inf, 2, [-inf, 2], [inf, nan]),
        (1, -inf, inf, [-inf, 1, inf, nan], []),
        (nan, nan, nan, [nan], [0, inf, -inf]),
        (nan, 3, 4, [nan, 3, 4], [2, inf]),
    ],
)
def test_a_script_admits_what_the_driver_admits(
    expected: float, low: float, high: float, right: list[float], wrong: list[float]
) -> None:
    admitted = Expected(*map(np.array, (low, high, expected))).admits(np.array(right + wrong))
    assert admitted.tolist() == [True] * len(right) + [False] * len(wrong)


def test_a_script_keeps_its_line_numbers_and_its_future_import_past_the_tensors() -> None:
    source = "from __future__ import annotations\n\n# Tensors\n\ndef load() -> Unknown:\n    pass\n"
    assert Script(source, ["load"], []).define()["load"].__code__.co_firstlineno == 5


def test_scripts_with_the_same_source_share_no_state() -> None:
    source = "seen = []\n# Tensors\nseen.append(int(x))\n"
    scripts = [Script(source, [], [], {"x": np.array(x)}) for x in (1, 2)]
    assert [script.define()["seen"] for script in scripts] == [[1], [2]]


def test_a_summary_is_the_first_cause_without_its_sizes() -> None:
    error = RuntimeError("a pass failed")
    error.__cause__ = ValueError("conv2d wants 4D, got [1, 2, 3] at -7\nmore")
    assert summarize(error) == "ValueError: conv2d wants 4D, got [...] at N"
