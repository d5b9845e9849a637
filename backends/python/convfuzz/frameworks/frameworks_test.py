"""Runs each framework that takes milliseconds for a case."""

from __future__ import annotations

import pytest

from convfuzz.conftest import Convfuzz

BASE = {"inputs": [[1, 4, 7, 6]], "out_channels": 8, "kernel": [3, 2], "bias": True}
SECOND_CONV = {"op": "conv", "out_channels": 2, "kernel": 3, "padding": 1}
GRAPHS = [
    BASE,
    {**BASE, "inputs": [[2, 4, 9], [1, 4, 5]], "kernel": 3, "stride": 2, "data": {"mode": "real"}},
    {**BASE, "groups": 4, "dilation": [2, 1], "then": ["relu", "residual_add"]},
    {**BASE, "then": ["second_consumer", "channel_add", SECOND_CONV]},
    {**BASE, "before": [{"op": "pad", "mode": "reflect", "padding": [[1, 2], [0, 1]]}]},
]
TRANSPOSED = {**BASE, "op": "conv_transpose", "stride": 2, "output_padding": 1}
FORWARD = [
    *GRAPHS,
    {**BASE, "inputs": [[1, 4, 3, 4, 5]], "kernel": [2, 3, 1], "then": ["relu6"]},
    {**BASE, "padding": "same"},
]
FLOATS = [*FORWARD, TRANSPOSED]


def quantized(dtype: str) -> list[dict[str, object]]:
    return [
        {**case, "dtype": dtype, "quantization": {"per_channel": index % 2 == 0}}
        for index, case in enumerate(GRAPHS)
    ]


@pytest.mark.parametrize(
    ("backend", "cases"),
    [
        ("pytorch", FORWARD + quantized("quint8")),
        # The remaining API has the bug pytorch/mkldnn_transposed_weight.
        *((f"pytorch:api={api}", [TRANSPOSED]) for api in ("functional", "module", "native")),
        ("onnxruntime", FLOATS + quantized("quint8") + quantized("qint8")),
        ("litert", FLOATS + quantized("qint8")),
        ("openvino", FLOATS),
        ("openvino:form=qdq", quantized("quint8")),
        ("opencv", FLOATS + quantized("qint8")),
        ("ncnn:device=cpu", FLOATS),
        ("ncnn:device=vulkan,winograd=off", FLOATS),
    ],
)
def test_ordinary_graphs_are_right_on_every_variant(
    convfuzz: Convfuzz, backend: str, cases: list[dict[str, object]]
) -> None:
    for case, verdicts in zip(cases, convfuzz.verdicts(backend, *cases)):
        assert verdicts, case
        assert verdicts <= {"pass", "fallback"}, case


@pytest.mark.parametrize("backend", ["pytorch", "onnxruntime", "litert", "ncnn:device=cpu"])
def test_most_generated_cases_run_and_none_breaks_the_adapter(
    convfuzz: Convfuzz, backend: str
) -> None:
    search = ("--cases", 640, "--seed", 1, "--jobs", 1, "--no-triage")
    results = convfuzz.results("fuzz", "--backend", backend, *search)
    assert results["harness_errors"] == []
    counts = results["backends"][0]["counts"]
    assert sum(counts.get(verdict, 0) for verdict in ("pass", "allowed", "rejected")) > 320


@pytest.mark.parametrize(
    ("backend", "case"),
    [
        ("litert:kernels=xnnpack", {**BASE, "inputs": [[1, 4, 3, 4, 5]], "kernel": 1}),
        ("ncnn:device=vulkan", {**BASE, "inputs": [[1, 4, 3, 4, 5]], "kernel": 1}),
    ],
)
def test_a_convolution_that_runs_elsewhere_is_a_fallback(
    convfuzz: Convfuzz, backend: str, case: dict[str, object]
) -> None:
    assert convfuzz.verdicts(backend, BASE, case) == [{"pass"}, {"fallback"}]


@pytest.mark.parametrize(
    ("backend", "change", "verdict"),
    [
        ("openvino", {"dtype": "f16"}, "fallback"),
        ("opencv", {"dtype": "f16"}, "fallback"),
        ("ncnn:device=cpu", {"dtype": "bf16"}, "pass"),
        (
            "ncnn:device=cpu",
            {"dtype": "bf16", "inputs": [[1, 4, 3, 4, 5]], "kernel": 1},
            "fallback",
        ),
        ("ncnn:device=vulkan,winograd=off", {"dtype": "f16"}, "pass"),
    ],
)
def test_a_16_bit_case_that_is_widened_is_a_fallback(
    convfuzz: Convfuzz, backend: str, change: dict[str, object], verdict: str
) -> None:
    assert convfuzz.verdicts(backend, {**BASE, **change}) == [{verdict}]


def test_onnxruntime_has_no_f16_convolution_on_x86(convfuzz: Convfuzz) -> None:
    assert convfuzz.verdicts("onnxruntime", {**BASE, "dtype": "f16"}) == [{"fallback"}]


@pytest.mark.parametrize(
    ("backend", "case"),
    [
        # Windows are added in the output's type.
        (
            "pytorch:onednn=off",
            {**BASE, "op": "conv_transpose", "dtype": "bf16", "data": {"mode": "real"}},
        ),
        # From a batch of 16, NNPACK's transforms take either convolution.
        ("pytorch:onednn=off", {**BASE, "inputs": [[16, 4, 7, 6]]}),
        (
            "pytorch:onednn=off",
            {**BASE, "op": "conv_transpose", "inputs": [[16, 4, 7, 6]], "then": [SECOND_CONV]},
        ),
        # Dequantized codes are summed in f32.
        (
            "opencv:form=qdq",
            {
                "inputs": [[1, 23, 3, 35]],
                "out_channels": 1,
                "kernel": 2,
                "dtype": "quint8",
                "output_dtype": "f32",
                "quantization": {"input_zero_point": 0, "weight_zero_point": 114},
                "seed": 559802,
                "data": {"mode": "real"},
            },
        ),
        # A symmetric input has 254 steps, and -3 lies halfway between two.
        (
            "litert:kernels=optimized",
            {
                "inputs": [[1, 1, 2, 2]],
                "out_channels": 1,
                "kernel": 1,
                "dtype": "qint8_dynamic",
                "tensors": {"weight": [-4], "inputs": [[0, 0, -3, -6]]},
            },
        ),
        # The multiplier has 15 bits.
        (
            "litert:kernels=reference",
            {**BASE, "inputs": [[1, 4, 20, 20]], "dtype": "qint16", "data": {"mode": "real"}},
        ),
    ],
)
def test_a_declared_allowance_raises_no_alarm(
    convfuzz: Convfuzz, backend: str, case: dict[str, object]
) -> None:
    in_floats = backend == "opencv:form=qdq"
    assert convfuzz.verdicts(backend, case) == [{"fallback" if in_floats else "pass"}]


def test_litert_declines_only_what_is_documented(convfuzz: Convfuzz) -> None:
    pad = {"op": "pad", "mode": "reflect", "padding": [[1, 1]] * 2}
    mirrored = {**BASE, "inputs": [[0, 4, 7, 6]], "before": [pad]}
    assert convfuzz.verdicts("litert:kernels=optimized", mirrored) == [set()]


def test_pytorch_declines_to_pad_a_quantized_volume_that_is_channels_last(
    convfuzz: Convfuzz,
) -> None:
    pad = {"op": "pad", "mode": "zeros", "padding": [[0, 1], [0, 0], [0, 0]]}
    case = {**BASE, "inputs": [[1, 4, 3, 4, 5]], "kernel": 1, "dtype": "quint8", "before": [pad]}
    cases = [{**case, "layout": layout} for layout in ("channels_first", "channels_last")]
    verdicts = convfuzz.verdicts("pytorch:api=functional,engine=fbgemm", *cases)
    assert verdicts == [{"pass"}, set()]


@pytest.mark.parametrize("dtype", ["f32", "qint8"])
@pytest.mark.parametrize(("declined", "batch"), [("reflect", 0), ("circular", 1)])
def test_openvino_declines_a_pad_whatever_follows_it(
    convfuzz: Convfuzz, dtype: str, declined: str, batch: int
) -> None:
    case = {"inputs": [[batch, 1, 3, 3]], "out_channels": 1, "kernel": 1, "dtype": dtype}
    pads = [{"op": "pad", "mode": mode, "padding": [[1, 1]] * 2} for mode in ("zeros", declined)]
    verdicts = convfuzz.verdicts("openvino", *({**case, "before": [pad]} for pad in pads))
    assert verdicts == [{"pass"}, set()]


def test_onnxruntime_declines_an_output_padding_that_reaches_the_stride(convfuzz: Convfuzz) -> None:
    case = {**BASE, "op": "conv_transpose", "stride": 2, "dilation": 3}
    cases = [{**case, "output_padding": amount} for amount in (1, 2)]
    assert convfuzz.verdicts("onnxruntime", *cases) == [{"pass"}, set()]


def test_onnxruntime_may_fuse_an_add_only_for_fixed_shapes(convfuzz: Convfuzz) -> None:
    case = {
        **BASE,
        "inputs": [[1, 4, 7, 6], [1, 4, 7, 9]],
        "dtype": "qint8",
        "output_dtype": "f32",
        "then": ["residual_add"],
        "data": {"mode": "real"},
    }
    assert convfuzz.verdicts("onnxruntime:form=qdq", case) == [{"pass", "fallback"}]


def test_openvino_does_not_decline_by_a_word_in_the_middle_of_its_error(convfuzz: Convfuzz) -> None:
    case = "regressions/openvino/pointwise_stride_empty_batch"
    assert convfuzz.verdicts("openvino:form=qdq", case) == [{"refused"}]


ONE = {"out_channels": 1, "inputs": [[1, 1, 1, 3]]}


@pytest.mark.parametrize(
    ("backend", "case", "verdict", "message"),
    [
        # QNNPACK's clamp takes a channels-last tensor for a contiguous one.
        (
            "pytorch:api=converted,engine=qnnpack",
            {**BASE, "dtype": "quint8", "then": ["relu6"]},
            "wrong_values",
            "Mismatched elements",
        ),
        ("pytorch:api=mkldnn", TRANSPOSED, "refused", "could not create a primitive"),
        # Both let SAME's padding go below zero.
        (
            "onnxruntime:form=operator,optimization=none",
            {**ONE, "inputs": [[1, 1, 7]], "kernel": 1, "stride": 7, "padding": "same_upper"},
            "wrong_values",
            "Mismatched elements: 1 / 1",
        ),
        (
            "ncnn:device=cpu,winograd=off",
            {**ONE, "kernel": [2, 1], "stride": [1, 3], "padding": "same_upper"},
            "wrong_values",
            "Mismatched elements: 1 / 1",
        ),
        (
            "ncnn:device=cpu,winograd=off",
            {**ONE, "inputs": [[1, 1, 1, 1]], "kernel": 3},
            "accepted_invalid",
            "(1, 1, -1, -1)",
        ),
        (
            "litert:kernels=optimized",
            {**ONE, "op": "conv_transpose", "inputs": [[1, 1, 2, 2], [0, 1, 2, 2]], "kernel": 1},
            "refused",
            "Invalid tensor size",
        ),
        # With groups it takes its per-channel kernel, which then finds only one scale.
        (
            "litert:kernels=optimized",
            {**BASE, "groups": 2, "dtype": "qint8_dynamic", "quantization": {"per_channel": False}},
            "refused",
            "(CONV_2D) failed to prepare",
        ),
    ],
)
def test_a_real_bug_shows_in_its_exported_script(
    convfuzz: Convfuzz, backend: str, case: dict[str, object], verdict: str, message: str
) -> None:
    ((row,),) = convfuzz.rows(backend, case)
    assert row["verdict"] == verdict
    script = convfuzz.run_exported(row)
    assert script.returncode == 1
    assert message in script.stderr


def test_a_wrong_height_of_a_1d_output_is_litert_s_fault(convfuzz: Convfuzz) -> None:
    case = {"op": "conv_transpose", "inputs": [[1, 1, 1], [0, 1, 1]], "dtype": "qint8"}
    ((row,),) = convfuzz.rows(
        "litert:kernels=xnnpack", {**case, "out_channels": 1, "kernel": 1, "then": ["conv"]}
    )
    assert row["verdict"] != "harness_error"  # The shape is garbage, so it may be anything.
