"""The activations that are curves, on the frameworks that read a model file."""

from __future__ import annotations

import pytest

from convfuzz.conftest import Convfuzz

_BASE = {"inputs": [[1, 4, 7, 6]], "out_channels": 8, "kernel": 2, "bias": True, "data": "real"}
_CURVES = [{"op": "leaky_relu", "slope": 0.1}, "hardswish", "sigmoid"]
# Straight after a convolution a framework may fuse one, and after a second consumer it cannot.
ACTIVATIONS: list[dict[str, object]] = [
    {**_BASE, "then": [*before, curve]} for curve in _CURVES for before in ([], ["second_consumer"])
]
_SYMMETRIC = {"input_zero_point": 0, "output_zero_point": 0}


@pytest.mark.parametrize(
    "backend",
    ["onnxruntime:optimization=all", "litert", "opencv", "openvino", "ncnn:device=cpu"],
)
def test_each_is_right_in_floats(convfuzz: Convfuzz, backend: str) -> None:
    assert convfuzz.verdicts(backend, *ACTIVATIONS) == [{"pass"}] * len(ACTIVATIONS)


@pytest.mark.parametrize("backend", ["onnxruntime:form=operator", "litert", "ncnn:device=cpu"])
def test_each_is_right_after_an_int8_convolution(convfuzz: Convfuzz, backend: str) -> None:
    cases = [{**case, "dtype": "qint8", "quantization": _SYMMETRIC} for case in ACTIVATIONS]
    assert convfuzz.verdicts(backend, *cases) == [{"pass"}] * len(cases)
