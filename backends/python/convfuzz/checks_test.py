from __future__ import annotations

from math import inf, nan

import numpy as np
import pytest

from convfuzz.checks import check_impossible, compare_outputs, is_admitted
from convfuzz.tensor import Array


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
    admitted = is_admitted(*map(np.array, (expected, low, high, right + wrong)))
    assert admitted.tolist() == [True] * len(right) + [False] * len(wrong)


def test_a_wrong_value_among_several_outputs_names_its_own() -> None:
    with pytest.raises(SystemExit, match="output 1: 1 of 1 values are wrong"):
        compare_outputs([np.ones(1), np.ones(1)], [[np.ones(1)], [np.zeros(1)]])


def test_an_empty_result_may_have_gradients_that_are_not_empty() -> None:
    def run(operator: None) -> list[Array]:
        return [np.ones(0), np.ones(3)]

    check_impossible([lambda: None], run, [[]], [None], has_gradients=True)
    with pytest.raises(SystemExit, match="gave outputs"):
        check_impossible([lambda: None], run, [[]], [None])


def test_a_broken_contract_is_no_refusal_of_an_impossible_case() -> None:
    class BrokenContract(Exception):  # noqa: N818
        pass

    def run(operator: None) -> list[Array]:
        raise BrokenContract

    with pytest.raises(BrokenContract):
        check_impossible([lambda: None], run, [[]], [None])
