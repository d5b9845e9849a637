"""Which kernel runs a quantized case, and what its arithmetic is allowed."""

from __future__ import annotations

from typing import Any

import pytest

from convfuzz.conftest import Convfuzz
from convfuzz.frameworks.saturation import this_host

SIGNED = {
    "inputs": [[1, 3, 8, 8]],
    "out_channels": 8,
    "kernel": 3,
    "bias": True,
    "dtype": "qint8",
    "quantization": {"per_channel": True},
}
SYMMETRIC = {**SIGNED, "quantization": {"input_zero_point": 0, "output_zero_point": 0}}
# 210 * -127 + 198 * -80 is 9,742 below -32,768, and an output code is 100 of those.
SATURATING = {
    "inputs": [[1, 3, 1, 1]],
    "out_channels": 1,
    "kernel": 1,
    "dtype": "quint8",
    "quantization": {
        "input_scale": 0.01,
        "input_zero_point": 0,
        "weight_scale": 0.01,
        "output_scale": 0.01,
        "output_zero_point": 128,
    },
    "tensors": {"weight": [-127, -80, 127], "inputs": [[210, 198, 234]]},
}


def outcomes(convfuzz: Convfuzz, backend: str, *cases: dict[str, Any]) -> list[str]:
    rows = convfuzz.rows(backend, *cases)
    return [f"{row['verdict']} {row['implementation']}" for (row,) in rows]


@pytest.mark.parametrize("level", ["extended", "all"])
def test_signed_qdq_graphs_reach_onnxruntimes_integer_kernel(
    convfuzz: Convfuzz, level: str
) -> None:
    pad = {"op": "pad", "mode": "zeros", "padding": [[1, 2], [0, 1]]}
    steps = (["relu6"], ["channel_add", "relu"], ["residual_add"])
    cases = [SIGNED, {**SIGNED, "before": [pad]}, *({**SIGNED, "then": then} for then in steps)]
    backend = f"onnxruntime:form=qdq,optimization={level}"
    assert set(outcomes(convfuzz, backend, *cases)) == {"pass CPU:QLinearConv"}


def test_only_a_level_that_fuses_promises_an_integer_kernel(convfuzz: Convfuzz) -> None:
    case, backend = {**SIGNED, "dtype": "qint16"}, "onnxruntime:form=qdq,optimization="
    assert outcomes(convfuzz, f"{backend}all", case) == ["fallback CPU:Conv"]
    assert outcomes(convfuzz, f"{backend}basic", case) == ["pass CPU:Conv"]


@pytest.mark.parametrize("backend", ["openvino", "opencv"])
def test_a_quantized_case_that_runs_in_floats_is_a_fallback(
    convfuzz: Convfuzz, backend: str
) -> None:
    asymmetric = {**SIGNED, "quantization": {"weight_zero_point": 3, "per_channel": False}}
    plain = {**SYMMETRIC, "quantization": {**SYMMETRIC["quantization"], "per_channel": False}}
    branching = {**plain, "then": ["second_consumer", "relu"]}
    verdicts = convfuzz.verdicts(backend, plain, branching, asymmetric)
    assert verdicts == [{"pass"}, {"pass"}, {"fallback"}]


def test_openvino_has_an_integer_kernel_for_a_float_output(convfuzz: Convfuzz) -> None:
    case = {**SIGNED, "output_dtype": "f32", "quantization": {"input_zero_point": 0}}
    assert convfuzz.verdicts("openvino:form=qdq", case) == [{"pass"}]


def test_onnxruntime_may_saturate_only_where_it_lacks_vnni(convfuzz: Convfuzz) -> None:
    flags = this_host().flags
    saturates = "avx2" in flags and not flags & {"avx_vnni", "avx512_vnni"}
    ((row,),) = convfuzz.rows("onnxruntime:form=operator,optimization=all", SATURATING)
    assert row["verdict"] == ("allowed" if saturates else "pass")
    assert ("98 codes off" in row.get("reason", "")) == saturates


@pytest.mark.parametrize(
    ("backend", "verdict"),
    [
        ("pytorch:api=prepacked,engine=fbgemm", "allowed"),
        ("pytorch:api=prepacked,engine=onednn", "allowed"),
        ("pytorch:api=prepacked,engine=qnnpack", "pass"),
        ("pytorch:api=converted,engine=fbgemm", "pass"),
        ("openvino:form=operator", "allowed"),
    ],
)
def test_a_library_that_is_capped_below_vnni_may_saturate(
    convfuzz: Convfuzz, monkeypatch: pytest.MonkeyPatch, backend: str, verdict: str
) -> None:
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "SSE41")
    monkeypatch.setenv("FBGEMM_ENABLE_INSTRUCTIONS", "AVX2")
    assert convfuzz.verdicts(backend, SATURATING) == [{verdict}]


def test_openvino_halves_weights_for_signed_input_except_in_a_pointwise_kernel(
    convfuzz: Convfuzz, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "SSE41")
    grids = {**SYMMETRIC["quantization"], "per_channel": False}
    case = {**SIGNED, "quantization": grids, "data": {"mode": "real", "full_range": True}}
    rows = convfuzz.rows("openvino:form=operator", case, {**case, "kernel": 1})
    reasons = [row["reason"].partition(":")[0] for (row,) in rows]
    assert reasons == [
        "narrow_int8 (weights are halved)",
        "narrow_int8 (pairs of products saturate)",
    ]


def test_a_converted_sigmoid_has_8_bits_and_so_may_saturate_the_next_layer(
    convfuzz: Convfuzz, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("FBGEMM_ENABLE_INSTRUCTIONS", "AVX2")
    case = {
        "convfuzz_case": 1,
        "op": "conv",
        "inputs": [[1, 1, 1]],
        "out_channels": 2,
        "kernel": 1,
        "dtype": "quint8",
        "quantization": {"input_zero_point": 0, "output_zero_point": 0},
        "then": ["sigmoid", {"op": "conv", "out_channels": 1, "kernel": 1}],
        "tensors": {"weight": [0, 4], "inputs": [[2]]},
    }
    assert convfuzz.verdicts("pytorch:api=converted,engine=fbgemm", case) == [{"allowed"}]
