"""ncnn's int8 layers."""

from __future__ import annotations

from convfuzz.conftest import Convfuzz

SYMMETRIC = {"input_zero_point": 0, "output_zero_point": 0}
INT8 = {
    "inputs": [[1, 4, 7, 6]],
    "out_channels": 4,
    "kernel": 3,
    "bias": True,
    "dtype": "qint8",
    "quantization": {**SYMMETRIC, "per_channel": True},
}
BACKEND = "ncnn:device=cpu,winograd=on"


def test_int8_graphs_run_on_int8_layers(convfuzz: Convfuzz) -> None:
    second = {"op": "conv", "out_channels": 2, "kernel": 3, "padding": 1}
    cases = [
        {**INT8, "groups": 4},
        INT8,
        {**INT8, "output_dtype": "f32", "quantization": {"input_zero_point": 0}},
        {**INT8, "then": ["relu", second]},
        {**INT8, "then": ["second_consumer", "residual_add", second]},
        {**INT8, "then": ["channel_add"], "data": {"mode": "real", "full_range": True}},
    ]
    outcomes = [
        (row["verdict"], row["implementation"]) for (row,) in convfuzz.rows(BACKEND, *cases)
    ]
    assert outcomes[0] == ("pass", "cpu:ConvolutionDepthWise:int8")
    assert set(outcomes[1:]) == {("pass", "cpu:Convolution:int8")}


def test_a_zero_point_or_a_scale_inside_a_group_cannot_be_expressed(convfuzz: Convfuzz) -> None:
    shifted = {**INT8, "quantization": {**SYMMETRIC, "input_zero_point": 3}}
    assert convfuzz.verdicts(BACKEND, shifted, {**INT8, "groups": 2}) == [set(), set()]
