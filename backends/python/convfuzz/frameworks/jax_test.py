"""Runs JAX, in its own environment."""

from __future__ import annotations

import pytest

from convfuzz.conftest import Convfuzz
from convfuzz.frameworks.activations_test import ACTIVATIONS
from convfuzz.frameworks.frameworks_test import BASE, FLOATS

pytestmark = pytest.mark.heavy

ALL_GRADIENTS = ["input", "weight", "bias"]
UNEVEN = {**BASE, "stride": [2, 1], "dilation": [1, 3], "padding": [[1, 0], [2, 3]]}
TRANSPOSED = {**UNEVEN, "op": "conv_transpose", "output_padding": [1, 0]}


@pytest.fixture(autouse=True)
def _environment(convfuzz: Convfuzz) -> None:
    convfuzz.use("jax")


def test_ordinary_graphs_are_right_in_every_order(convfuzz: Convfuzz) -> None:
    cases = [
        *FLOATS,
        *ACTIVATIONS[::2],
        {**BASE, "then": ["batch_norm"], "before": [{"op": "pad", "mode": "circular"}]},
        {**BASE, "op": "conv_transpose", "stride": 2, "padding": "same_upper"},
        {**BASE, "stride": 2, "padding": "same_lower"},
        {**BASE, "padding": [[-1, -2], [0, -1]]},
        {**BASE, "data": {"special": ["nan", "inf"]}},
        {**UNEVEN, "input_view": {"order": [3, 1, 0, 2]}, "weight_view": {"order": [3, 0, 2, 1]}},
    ]
    assert convfuzz.verdicts("jax", *cases) == [{"pass"}] * len(cases)


def test_gradients_come_back_in_logical_order(convfuzz: Convfuzz) -> None:
    cases = [
        {**case, "groups": groups, "gradients": ALL_GRADIENTS, "then": ["second_consumer", "relu"]}
        for case in (UNEVEN, TRANSPOSED)
        for groups in (1, 2)
    ]
    assert convfuzz.verdicts("jax", *cases) == [{"pass"}] * len(cases)


def test_invalid_arguments_reach_the_library(convfuzz: Convfuzz) -> None:
    cases = [{**BASE, "invalid": each} for each in ({"groups": 0}, {"stride": [1, 1, 1]})]
    assert convfuzz.verdicts("jax", *cases) == [{"rejected"}] * len(cases)


@pytest.mark.parametrize(
    ("change", "verdict", "implementation"),
    [
        ({}, "pass", "convolution"),
        ({"inputs": [[1, 32, 7, 6]], "out_channels": 32}, "pass", "ynn"),
        ({"dtype": "bf16", "data": "real"}, "fallback", "convolution"),
    ],
)
def test_the_path_and_its_type_are_those_that_xla_chose(
    convfuzz: Convfuzz, change: dict[str, object], verdict: str, implementation: str
) -> None:
    ((row,),) = convfuzz.rows("jax:order=NHWC", {**BASE, **change})
    assert (row["verdict"], row["implementation"]) == (verdict, implementation)


def test_each_device_that_it_sees_is_a_variant_and_no_other(
    convfuzz: Convfuzz, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("XLA_FLAGS", "--xla_force_host_platform_device_count=2")
    assert convfuzz.verdicts("jax:device=cpu:1,order=NCHW", BASE) == [{"pass"}]
    done = convfuzz.call("backends", "--backend", "jax:device=cuda", "--python", convfuzz.python)
    assert done.returncode == 3
    assert "JAX sees no device cuda; it sees: cpu, cpu:1" in done.stderr


def test_negative_padding_fails_in_the_exported_script_too(convfuzz: Convfuzz) -> None:
    ((row,),) = convfuzz.rows("jax:order=NHWC", "public/xla_48713")
    # It reads outside its input, so what lies there decides.
    assert row["verdict"] in ("crash", "wrong_values")
    assert convfuzz.run_exported(row).returncode != 0
