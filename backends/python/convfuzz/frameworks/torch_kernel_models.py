"""Writes a problem as a call that goes past PyTorch's choice of a kernel."""

from __future__ import annotations

from typing import Any

from convfuzz import limits
from convfuzz.backend import Refusal
from convfuzz.frameworks.torch_model import FloatFunctional, torch
from convfuzz.limits import Limit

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

    def padding(self, strings: bool = False) -> object:
        return super().padding(strings)

    def convolve(self, x: Any, weight: Any, bias: Any, keywords: dict[str, object]) -> Any:
        tensors = (each if each is None else each.to_mkldnn() for each in (x, weight, bias))
        x, weight, bias = tensors
        return super().convolve(x, weight, bias, keywords).to_dense()


class NativeOperator(FloatFunctional):
    """One of ATen's own kernels, which takes the kernel's size beside the weight."""

    def padding(self, strings: bool = False) -> object:
        return super().padding(strings)

    def convolve(self, x: Any, weight: Any, bias: Any, keywords: dict[str, object]) -> Any:
        problem, lists = self.problem, ["stride", "padding", "dilation"]
        if problem.weight.values.ndim == 2:
            raise Refusal("inexpressible", "these operators may take the weight as a matrix")
        if problem.transposed:
            name, lists = f"slow_conv_transpose{self.rank}d", [*lists, "output_padding"]
        elif "dilated" in problem.traits or "dilation" in problem.invalid:
            name = f"slow_conv_dilated{self.rank}d"
        else:
            name, lists = {2: "thnn_conv2d", 3: "slow_conv3d"}[self.rank], lists[:2]
        arguments = {key: self.listed(key) for key in lists}
        return getattr(torch._C._nn, name)(x, weight, self.listed("kernel"), bias, **arguments)
