"""Writes a problem as a call that goes past PyTorch's choice of a kernel."""

from __future__ import annotations

from typing import Any

from convfuzz import limits
from convfuzz.backend import Refusal
from convfuzz.frameworks.torch_model import FloatFunctional, torch
from convfuzz.limits import Limit
from convfuzz.problem import Problem

_COMMON = [
    limits.only_dtypes("this variant takes f32", "f32"),
    Limit("this variant is for inference", "gradients"),
    Limit("this form has no named padding", "pad_asymmetric"),
    Limit("the choice of a kernel deals with an empty batch", "empty_batch"),
    Limit("the choice of a kernel gives a 1-D convolution its second axis", "rank=1"),
    Limit("this form has one output padding", "output_padding_changes"),
    Limit("a function reads this size from its weight", "invalid=out_channels"),
]
LIMITS = {
    "mkldnn": [
        *_COMMON,
        Limit("such a tensor has oneDNN's own layout", "view", "noncontiguous"),
        Limit("only the dense forms take invalid arguments", "invalid_argument"),
    ],
    "native": [*_COMMON, Limit("these operators have no groups", "grouped", "invalid=groups")],
}


class OneDnnTensors(FloatFunctional):
    """The function, on tensors from `to_mkldnn()`."""

    takes_named_padding = False

    def convolve(self, x: Any, weight: Any, bias: Any, keywords: dict[str, object]) -> Any:
        tensors = (each if each is None else each.to_mkldnn() for each in (x, weight, bias))
        x, weight, bias = tensors
        return super().convolve(x, weight, bias, keywords).to_dense()


def native_operator(problem: Problem) -> tuple[str, list[str]]:
    """Its name in `torch._C._nn`, and the lists that it takes."""
    lists = ["stride", "padding", "dilation"]
    if problem.transposed:
        return f"slow_conv_transpose{problem.rank}d", [*lists, "output_padding"]
    if "dilated" in problem.traits or "dilation" in problem.invalid:
        return f"slow_conv_dilated{problem.rank}d", lists
    return {2: "thnn_conv2d", 3: "slow_conv3d"}[problem.rank], lists[:2]


class NativeOperator(FloatFunctional):
    """One of ATen's own kernels, which takes the kernel's size beside the weight."""

    takes_named_padding = False

    def convolve(self, x: Any, weight: Any, bias: Any, keywords: dict[str, object]) -> Any:
        if self.problem.weight.values.ndim == 2:
            raise Refusal("inexpressible", "these operators may take the weight as a matrix")
        name, lists = native_operator(self.problem)
        arguments = {key: self.listed(key) for key in lists}
        return getattr(torch._C._nn, name)(x, weight, self.listed("kernel"), bias, **arguments)
