"""`torch.compile` takes seconds for each graph, so these run nightly."""

from __future__ import annotations

import pytest

from convfuzz.conftest import Convfuzz

pytestmark = pytest.mark.heavy

BASE = {"inputs": [[2, 8, 7, 6]], "out_channels": 8, "kernel": [3, 2], "bias": True}
INFERENCE = [
    {**BASE, "then": ["relu"]},
    {**BASE, "kernel": 1, "layout": "channels_last", "then": ["second_consumer", "residual_add"]},
    {**BASE, "inputs": [[2, 8, 7, 6], [3, 8, 5, 9]]},
]
TRAINING = [
    {**BASE, "then": ["second_consumer", "hardswish"], "gradients": ["input", "bias"]},
    {**BASE, "runtime_weights": True, "gradients": ["weight"], "output_gradient_view": {"step": 0}},
]


@pytest.mark.parametrize("mode", ["static", "dynamic", "freezing", "autotune"])
def test_cases_are_right_side_by_side_and_alone(convfuzz: Convfuzz, mode: str) -> None:
    cases = INFERENCE if mode == "freezing" else INFERENCE + TRAINING
    for case, (row,) in zip(cases, convfuzz.rows(f"pytorch:api=compile,mode={mode}", *cases)):
        assert row["verdict"] == "pass", case
        assert row["implementation"].startswith("Inductor:")


def test_what_only_eager_mode_accepts_breaks_the_contract(convfuzz: Convfuzz) -> None:
    # Eager mode returns an empty tensor. Both refuse the second case.
    cases = ["public/pytorch_195590", {**BASE, "kernel": 9}]
    (row,), (both,) = convfuzz.rows("pytorch:api=compile,mode=static", *cases)
    assert (row["verdict"], both["verdict"]) == ("contract", "rejected")
    assert "Output size is too small" in row["reason"]
    script = convfuzz.run_exported(row)
    assert script.returncode == 1
    assert "only eager mode accepts it" in script.stderr


def test_a_compiled_finding_is_replayed_on_the_compiler(convfuzz: Convfuzz) -> None:
    case = convfuzz.save("regressions/pytorch/compile_empty_transposed_output")
    (row,) = convfuzz.results("repro", case)["rows"]
    assert ("api=compile" in row["variant"], row["verdict"]) == (True, "contract")


def test_a_failure_of_the_compiler_is_told_by_its_own_message(convfuzz: Convfuzz) -> None:
    case = {"op": "conv_transpose", "inputs": [[1, 2, 1]], "out_channels": 1, "kernel": 1}
    backend = "pytorch:api=compile,mode=freezing"
    ((row,),) = convfuzz.rows(backend, {**case, "then": ["channel_add"]})
    assert row["verdict"] == "contract"
    assert "expected bias to be" in row["reason"]
