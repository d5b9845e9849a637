"""Classes built like `torch.nn.Conv2d`, and KernelBench's solutions."""

from __future__ import annotations

import pytest
from torch import nn

from convfuzz.backend import Refusal
from convfuzz.conftest import ROOT, Convfuzz
from convfuzz.function.conftest import Functions
from convfuzz.function.settings import Settings
from convfuzz.function.subjects import subject_of
from convfuzz.function.target import Target

PLAIN = {"inputs": [[1, 2, 4]], "out_channels": 2, "kernel": 1}


def test_a_module_keeps_its_state_from_one_shape_to_the_next(
    functions: Functions, convfuzz: Convfuzz
) -> None:
    source = """
import torch
class Cached(torch.nn.ConvTranspose1d):
    width = None
    def forward(self, x):
        self.width = self.width or super().forward(x).shape[2]
        return super().forward(x)[..., : self.width]
"""
    case = {**PLAIN, "op": "conv_transpose", "kernel": 3, "stride": 2, "groups": 2, "bias": True}
    grows = {**case, "inputs": [[1, 2, 4], [1, 2, 5]]}
    rows = functions.rows(source, "Cached", {**case, "output_padding": 1}, grows)
    assert [row["verdict"] for row in rows] == ["pass", "wrong_shape"]
    assert "assert actual.shape == expected.shape" in convfuzz.run_exported(rows[1]).stderr


def test_a_plain_class_gets_its_weights_as_attributes(functions: Functions) -> None:
    source = """
import numpy as np
class Pointwise1d:
    def __init__(self, in_channels, out_channels, bias):
        self.bias = np.zeros(out_channels)
    def __call__(self, x):
        return np.einsum("ncw,ock->now", x, self.weight) + self.bias[:, None]
"""
    cases = [PLAIN, {**PLAIN, "bias": True}, {**PLAIN, "kernel": 2}]
    assert functions.verdicts(source, "Pointwise1d", *cases) == ["pass", "pass", "unsupported"]


def test_a_solution_is_judged_on_arguments_that_its_problem_never_gives(
    functions: Functions,
) -> None:
    source = """
import torch
class Model(torch.nn.Module):
    def __init__(self, in_channels, out_channels, kernel_size, stride=1):
        super().__init__()
        self.conv = torch.nn.Conv1d(in_channels, out_channels, kernel_size, stride, bias=False)
    def forward(self, x): return self.conv(x)
def get_init_inputs(): return [3, 64, 3]
class ModelNew(Model):
    def forward(self, x): return torch.conv1d(x, self.conv.weight)
"""
    cases = [PLAIN, {**PLAIN, "stride": 2}, {**PLAIN, "bias": True}]
    assert functions.verdicts(source, "ModelNew", *cases) == ["pass", "wrong_shape", "unsupported"]


class Column(nn.Module):
    """A depthwise problem whose one int is only the kernel's height."""

    def __init__(self, in_channels: int, kernel_size: int, stride_h=1, stride_w=1, classes=10):
        super().__init__()
        shape, stride = (kernel_size, 1), (stride_h, stride_w)
        self.conv = nn.Conv2d(in_channels, in_channels, shape, stride, groups=in_channels)

    def forward(self, x):
        return self.conv(x)


def solution_of(model: type):
    return subject_of(Target(model, "ModelNew", None, model, lambda: [8, 3]), Settings())


def test_the_problem_says_what_the_arguments_mean() -> None:
    solution = solution_of(Column)
    conv = {"in_channels": 5, "out_channels": 5, "groups": 5, "bias": True, "stride": (2, 3)}
    conv.update(kernel_size=(4, 1), padding=(0, 0), output_padding=(0, 0), dilation=(1, 1))
    named = {"in_channels": 5, "kernel_size": 4, "stride_h": 2, "stride_w": 3, "classes": 10}
    assert solution.arguments(conv).named == named
    with pytest.raises(Refusal, match="no arguments make Model this convolution"):
        solution.arguments({**conv, "kernel_size": (4, 4)})
    assert {"!depthwise", "!bias", "padded", "dilated"} <= set(solution.hints)
    assert {"strided", "kernel_nonsquare"}.isdisjoint(solution.hints)


def test_a_file_alone_means_its_solution() -> None:
    target = Target.named(str(ROOT / "examples/functions/kernelbench_depthwise.py"))
    assert (target.callable.__name__, target.model.__name__) == ("ModelNew", "Model")
    assert "!depthwise" in subject_of(target, Settings()).hints


def test_a_problem_with_another_operator_is_refused() -> None:
    class Fused(Column):
        def forward(self, x):
            return self.conv(x).clamp(max=6)

    with pytest.raises(TypeError, match="not one convolution and nothing else"):
        solution_of(Fused)
