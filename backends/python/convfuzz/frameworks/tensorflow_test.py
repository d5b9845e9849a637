"""Runs TensorFlow and its converter, in their own environment."""

from __future__ import annotations

import pytest

from convfuzz.conftest import Convfuzz
from convfuzz.frameworks.activations_test import ACTIVATIONS
from convfuzz.frameworks.frameworks_test import BASE, FLOATS

pytestmark = pytest.mark.heavy

INT8 = "tensorflow:mode=litert,quantization=int8"
TRANSPOSED = {**BASE, "op": "conv_transpose", "stride": 2, "padding": [[1, 0], [0, 1]]}
DEPTHWISE = {**BASE, "groups": 4}


@pytest.fixture(autouse=True)
def _environment(convfuzz: Convfuzz, monkeypatch: pytest.MonkeyPatch) -> None:
    convfuzz.use("tensorflow")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")


@pytest.mark.parametrize("mode", ["eager", "xla", "litert,quantization=none"])
def test_ordinary_graphs_are_right(convfuzz: Convfuzz, mode: str) -> None:
    cases = [
        *FLOATS,
        *ACTIVATIONS[::2],
        {**BASE, "then": ["batch_norm"]},
        "public/tensorflow_68319",
    ]
    assert convfuzz.verdicts(f"tensorflow:mode={mode}", *cases) == [{"pass"}] * len(cases)


@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_gradients_come_back_in_logical_order(convfuzz: Convfuzz, mode: str) -> None:
    more = {"gradients": ["input", "weight", "bias"], "then": ["second_consumer", "relu"]}
    changing = {**TRANSPOSED, "inputs": [[1, 4, 7, 6], [2, 4, 3, 5]]}
    cases = [{**case, **more} for case in (BASE, changing, DEPTHWISE)]
    assert convfuzz.verdicts(f"tensorflow:mode={mode}", *cases) == [{"pass"}] * len(cases)


def test_int8_is_judged_on_the_scales_that_the_converter_chose(convfuzz: Convfuzz) -> None:
    graphs = [BASE, {**DEPTHWISE, "then": ["relu6"]}, {**TRANSPOSED, "padding": 0}]
    cases = [
        {**graph, "dtype": "qint8", "data": "real", "quantization": {"per_channel": per_channel}}
        for graph in graphs
        for per_channel in (False, True)
    ]
    assert convfuzz.verdicts(INT8, *cases) == [{"pass"}] * len(cases)


def test_a_convolution_that_the_quantizer_leaves_in_floats_is_a_fallback(
    convfuzz: Convfuzz,
) -> None:
    volume = {**BASE, "inputs": [[1, 4, 3, 4, 5]], "kernel": 2, "bias": False, "dtype": "qint8"}
    assert convfuzz.verdicts(INT8, volume) == [{"fallback"}]


def test_a_shape_that_means_groups_to_tensorflow_is_not_called_invalid(convfuzz: Convfuzz) -> None:
    cases = [{**BASE, "invalid": {"weight_shape": [8, channels, 3, 2]}} for channels in (2, 3)]
    assert convfuzz.verdicts("tensorflow:mode=eager", *cases) == [set(), {"rejected"}]


@pytest.mark.parametrize(
    ("variant", "implementation"),
    [
        ("mode=eager,api=depthwise", "eager:DepthwiseConv2dNative"),
        ("mode=xla,api=depthwise", "xla:convolution"),
        ("mode=litert,quantization=none,api=depthwise", "litert:xnnpack:DEPTHWISE_CONV_2D"),
    ],
)
def test_the_path_is_the_one_that_ran(
    convfuzz: Convfuzz, variant: str, implementation: str
) -> None:
    ((row,),) = convfuzz.rows(f"tensorflow:{variant}", DEPTHWISE)
    assert (row["verdict"], row["implementation"]) == ("pass", implementation)


@pytest.mark.parametrize(
    ("variant", "case", "message"),
    [
        ("mode=eager,api=conv", "volume_weight_gradient_nan", "nan location mismatch"),
        (
            "mode=litert,quantization=int8,api=depthwise",
            "converter_dilated_depthwise_padding",
            "(shapes (1, 1, 1, 1), (1, 1, 2, 1) mismatch)",
        ),
    ],
)
def test_a_real_bug_shows_in_its_exported_script(
    convfuzz: Convfuzz, variant: str, case: str, message: str
) -> None:
    ((row,),) = convfuzz.rows(f"tensorflow:{variant}", f"regressions/tensorflow/{case}")
    script = convfuzz.run_exported(row)
    assert script.returncode == 1
    assert message in script.stderr
