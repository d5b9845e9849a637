"""Runs the frameworks that have an environment of their own."""

from __future__ import annotations

import pytest

from convfuzz.conftest import ROOT, Convfuzz
from convfuzz.frameworks.activations_test import ACTIVATIONS
from convfuzz.frameworks.frameworks_test import BASE, FLOATS, GRAPHS

pytestmark = pytest.mark.heavy

WEBGPU = "onnxruntime:provider=webgpu"
# The graphs that every one of them can express.
PLANAR = [case for case in GRAPHS if "before" not in case and case["kernel"] == [3, 2]]


@pytest.mark.parametrize(
    ("environment", "backend", "cases"),
    [
        ("webgpu", WEBGPU, FLOATS + ACTIVATIONS),
        ("webgpu-1.27", f"{WEBGPU},optimization=all", PLANAR),
        ("tvm", "tvm", FLOATS + ACTIVATIONS + [{**BASE, "dtype": "f16"}]),
        ("mnn", "mnn:api=converter", FLOATS + ACTIVATIONS),
    ],
)
def test_ordinary_graphs_run_there_and_are_right(
    convfuzz: Convfuzz, environment: str, backend: str, cases: list[dict[str, object]]
) -> None:
    convfuzz.use(environment)
    assert convfuzz.verdicts(backend, *cases) == [{"pass"}] * len(cases)


@pytest.mark.parametrize(
    ("environment", "backend"),
    [("webgpu", WEBGPU), ("tvm", "tvm"), ("mnn", "mnn"), ("current", "ncnn:device=cpu")],
)
def test_only_known_issues_fail_the_adapters_check(
    convfuzz: Convfuzz, environment: str, backend: str
) -> None:
    convfuzz.use(environment)
    flags = ["--backend", backend, "--python", convfuzz.python]
    done = convfuzz.call(
        "backends", "--check", *flags, "--known", ROOT / "corpus/known-issues.toml"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "known: " in done.stdout


def test_mnns_expressions_take_each_pair_as_width_and_height(convfuzz: Convfuzz) -> None:
    convfuzz.use("mnn")
    uneven = {**BASE, "stride": [2, 1], "dilation": [1, 3], "padding": [1, 2]}
    cases = [
        uneven,
        {**uneven, "op": "conv_transpose"},
        {**BASE, "inputs": [[1, 4, 7, 6], [2, 4, 5, 9]], "then": ["residual_add", "sigmoid"]},
        {**BASE, "then": ["second_consumer", "channel_add", "relu6"], "runtime_weights": True},
        GRAPHS[-1],
    ]
    assert convfuzz.verdicts("mnn:api=expr", *cases) == [{"pass"}] * len(cases)


def test_a_graph_that_mnn_cannot_run_is_its_own_error(convfuzz: Convfuzz) -> None:
    convfuzz.use("mnn")
    # The first convolution has no output, yet MNN gives the second one a shape.
    second = {"op": "conv", "out_channels": 1, "kernel": 1, "stride": 2}
    case = {"inputs": [[1, 1, 1, 1]], "out_channels": 2, "kernel": [1, 2], "then": [second]}
    assert convfuzz.verdicts("mnn:api=expr", case) == [{"rejected"}]


def test_mnns_errors_name_no_temporary_folder(convfuzz: Convfuzz) -> None:
    convfuzz.use("mnn")
    (rows,) = convfuzz.rows("mnn:api=converter", "regressions/mnn/add_relu_loses_output")
    assert {row["reason"] for row in rows} == {"Exception: load_module_from_file failed model.mnn"}


@pytest.mark.parametrize("depth", [[], [2]])
def test_mnns_winograd_raises_no_alarm(convfuzz: Convfuzz, depth: list[int]) -> None:
    convfuzz.use("mnn")
    case = {"inputs": [[1, 32, *depth, 20, 20]], "out_channels": 32, "kernel": [*depth, 3, 3]}
    assert convfuzz.verdicts("mnn:api=converter", case) == [{"pass"}]


@pytest.mark.parametrize(
    ("environment", "backend", "implementation"),
    [
        ("webgpu", f"{WEBGPU},optimization=all,layout=NCHW", "webgpu:Conv:NCHW"),
        ("tvm", "tvm:pipeline=channels_last", "conv2d:NHWC:channels_last"),
        ("mnn", "mnn:api=converter,winograd=off", "converter:ConvolutionDepthwise"),
    ],
)
def test_the_path_is_the_one_that_ran(
    convfuzz: Convfuzz, environment: str, backend: str, implementation: str
) -> None:
    convfuzz.use(environment)
    ((row,),) = convfuzz.rows(backend, {**BASE, "out_channels": 4, "groups": 4})
    assert (row["verdict"], row["implementation"]) == ("pass", implementation)


@pytest.mark.parametrize("environment", ["webgpu", "webgpu-1.27"])
def test_webgpu_with_no_adapter_is_unavailable_and_never_the_cpu(
    convfuzz: Convfuzz, monkeypatch: pytest.MonkeyPatch, environment: str
) -> None:
    convfuzz.use(environment)
    monkeypatch.setenv("VK_ICD_FILENAMES", str(convfuzz.folder / "no_driver.json"))
    monkeypatch.delenv("VK_DRIVER_FILES", raising=False)
    case = convfuzz.save(BASE)
    done = convfuzz.call("repro", case, "--backend", WEBGPU, "--python", convfuzz.python)
    assert done.returncode in (2, 3)
    assert "WebGPU finds no adapter" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("environment", "backend", "case", "message"),
    [
        (
            "webgpu",
            f"{WEBGPU},optimization=none,layout=NHWC",
            "onnxruntime/webgpu_grouped_vector_spans_groups",
            "Mismatched elements: 1 / 10",
        ),
        ("tvm", "tvm:pipeline=default", "tvm/same_symbolic_size", "Cannot use and / or / not"),
        ("mnn", "mnn:api=converter,winograd=off", "mnn/same_lower_as_upper", "Mismatched elements"),
        ("mnn", "mnn:api=expr", "mnn/expr_transposed_groups", "mismatch)"),
    ],
)
def test_a_real_bug_shows_in_its_exported_script(
    convfuzz: Convfuzz, environment: str, backend: str, case: str, message: str
) -> None:
    convfuzz.use(environment)
    ((row,),) = convfuzz.rows(backend, f"regressions/{case}")
    script = convfuzz.run_exported(row)
    assert script.returncode == 1
    assert message in script.stderr
