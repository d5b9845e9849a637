"""PyTorch's eager mode beyond the forward pass on finite, well-formed tensors."""

from __future__ import annotations

from typing import Any

import pytest
import torch

from convfuzz.conftest import Convfuzz
from convfuzz.frameworks import pytorch_devices
from convfuzz.frameworks.pytorch import PyTorch

BASE = {"inputs": [[2, 8, 7, 6]], "out_channels": 8, "kernel": [3, 2], "bias": True}
ALL = {**BASE, "gradients": ["input", "weight", "bias"]}
REFLECT = {"op": "pad", "mode": "reflect", "padding": [[1, 2], [0, 1]]}
SECOND_CONV = {"op": "conv", "out_channels": 2, "kernel": 3, "padding": 1}
CURVES = [{**BASE, "then": [op]} for op in ("leaky_relu", "hardswish", "sigmoid")]
VIEWS = {"input_view": {"order": [0, 3, 1, 2], "step": 2}, "weight_view": {"order": [2, 0, 3, 1]}}

# PyTorch with one line changed in each script. It stands in for a device too, which is the CPU.
PLANTED = """
import dataclasses
from convfuzz.frameworks.pytorch import PyTorch
from convfuzz.serve import serve

class Planted(PyTorch):
    def describe(self, options):
        description = super().describe(options)
        return dataclasses.replace(description, variants=description.variants[:1])

    def script(self, problem, variant):
        script = super().script(problem, {**variant, **VARIANT})
        for old, new in CHANGES.items():
            script.source = script.source.replace(old, new)
        return script

serve(Planted())
"""


def test_gradients_views_and_special_values_are_right_on_every_variant(convfuzz: Convfuzz) -> None:
    per_tensor = {"dtype": "quint8", "quantization": {"per_channel": False}}
    cases = [
        {**ALL, "inputs": [[2, 8, 7, 6], [1, 8, 4, 5]], "before": [REFLECT], "groups": 2},
        {**ALL, "op": "conv_transpose", "stride": 2, "output_padding": 1},
        {**ALL, "then": ["batch_norm", "second_consumer", "relu6", SECOND_CONV, "residual_add"]},
        {**ALL, **VIEWS, "output_gradient_view": {"order": [3, 2, 1, 0], "step": 3}},
        {**ALL, "output_gradient_view": {"step": 0}},
        {**ALL, "dtype": "f16", "data": {"mode": "real", "one_sign": True}},
        {**ALL, "dtype": "bf16", "dilation": 2},
        {**BASE, "gradients": ["bias"]},
        {**BASE, "gradients": ["weight"], "runtime_weights": True},
        {**ALL, "data": {"special": ["nan", "inf", "-inf"]}},
        *({**case, "gradients": ["input"]} for case in CURVES),
        *({**case, **per_tensor} for case in [*CURVES, {**BASE, **VIEWS}]),
    ]
    for case, verdicts in zip(cases, convfuzz.verdicts("pytorch", *cases)):
        assert verdicts == {"pass"}, case


def test_an_invalid_argument_reaches_the_library(convfuzz: Convfuzz) -> None:
    messages = [
        ({"stride": 0}, "stride"),
        ({"padding": [1, 1, 1]}, "padding"),
        ({"groups": -1}, "groups"),
        ({"kernel": -1}, "negative dimension"),
        ({"input_shape": [2, 8]}, "input to conv2d"),
        ({"weight_shape": [8, 9, 3, 2]}, "channels"),
        ({"bias_shape": [9]}, "bias"),
    ]
    cases = [{**ALL, "layout": "channels_last", "invalid": invalid} for invalid, _ in messages]
    for (invalid, word), rows in zip(messages, convfuzz.rows("pytorch:onednn=off", *cases)):
        assert {row["verdict"] for row in rows} == {"rejected"}, invalid
        assert all(word in row["reason"] for row in rows), invalid


def test_an_empty_result_may_be_too_large_for_numpy(convfuzz: Convfuzz) -> None:
    case = {"op": "conv_transpose", "inputs": [[0, 1, 1]], "out_channels": 1, "kernel": 1}
    cases = [case, {**case, "invalid": {"output_padding": 2**62}}]
    assert convfuzz.verdicts("pytorch:onednn=off,threads=1", *cases) == [{"pass"}, set()]


def test_a_nan_that_leaves_its_window_fails_where_a_plain_call_shows_it(
    convfuzz: Convfuzz, monkeypatch: pytest.MonkeyPatch
) -> None:
    x = torch.ones(16, 1, 14)
    x[0, 0, 8] = torch.nan
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    leaks = torch.conv1d(x, torch.ones(1, 1, 3)).isnan().sum() > 3
    verdicts = convfuzz.verdicts("pytorch:onednn=off,threads=1", "public/pytorch_157237")
    assert verdicts == [{"wrong_values" if leaks else "pass"}]


def planted_rows(
    convfuzz: Convfuzz,
    cases: list[dict[str, Any]],
    changes: dict[str, str] | None = None,
    variant: dict[str, str] | None = None,
) -> list[Any]:
    worker = convfuzz.folder / "worker.py"
    worker.write_text(f"CHANGES = {changes or {}}\nVARIANT = {variant or {}}\n{PLANTED}")
    command = f"exec {convfuzz.python} {worker}"
    return list(convfuzz.results("repro", *map(convfuzz.save, cases), "--worker", command)["rows"])


def test_an_exported_script_shows_a_wrong_gradient_and_an_accepted_stride(
    convfuzz: Convfuzz,
) -> None:
    changes = {"sources, gradient)])": "sources, 2 * gradient)])", "stride=0": "stride=1"}
    tiny = {"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 1}
    cases = [
        {**tiny, "gradients": ["input"], "data": {"special": ["nan"]}},
        {**tiny, "invalid": {"stride": 0}},
    ]
    rows = planted_rows(convfuzz, cases, changes)
    assert [row["verdict"] for row in rows] == ["wrong_values", "accepted_invalid"]
    for row, message in zip(rows, ["outputs[1]", "there is no such convolution"]):
        script = convfuzz.run_exported(row)
        assert script.returncode == 1
        assert message in script.stderr


def test_the_script_for_a_device_runs_where_that_is_the_cpu(convfuzz: Convfuzz) -> None:
    variant = {"device": "cpu", "cudnn": "benchmark", "format": "channels_last", "tf32": "on"}
    cases = [{**ALL, "then": ["batch_norm"]}, {**ALL, **VIEWS}]
    rows = planted_rows(convfuzz, cases, variant=variant)
    assert [row["verdict"] for row in rows] == ["pass", "pass"]


@pytest.mark.old_releases
@pytest.mark.parametrize("environment", ["pytorch-1.9", "pytorch-1.13", "pytorch-2.4"])
def test_an_old_release_has_gradients_views_and_curves(
    convfuzz: Convfuzz, environment: str
) -> None:
    convfuzz.use(environment)
    cases = [ALL, {**ALL, **VIEWS}, *CURVES, {**ALL, "invalid": {"bias_shape": [9]}}]
    assert convfuzz.verdicts("pytorch:onednn=off", *cases) == [{"pass"}] * 5 + [{"rejected"}]


def names(**options: str) -> list[str]:
    return [variant.options for variant in PyTorch().describe(options).variants]


def test_each_device_that_pytorch_sees_has_variants(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(pytorch_devices, "accelerators", lambda: {"cuda": "H100", "xpu": "Arc"})
    assert "api=functional,device=cuda,cudnn=off,format=plain,tf32=off" in names()
    assert "api=functional,device=xpu" in names()
    assert "api=compile,mode=dynamic,device=xpu" in names(api="compile")
    assert PyTorch().describe({"device": "cuda"}).device == "H100"
    flaw = PyTorch().describe({"device": "mps"}).unavailable
    assert flaw == "PyTorch sees no device mps; it sees: cpu, cuda, xpu"


def test_the_compiler_runs_only_where_it_is_named() -> None:
    assert not any("compile" in name for name in names())


def test_a_thread_count_is_a_variant_until_the_user_gives_one() -> None:
    assert {"api=functional,onednn=off", "api=functional,onednn=off,threads=2"} <= set(names())
    assert "threads" not in PyTorch().describe({}).settings
    assert not any("threads" in name for name in names(threads="5"))
    assert "threads" in PyTorch().describe({"threads": "5"}).settings
