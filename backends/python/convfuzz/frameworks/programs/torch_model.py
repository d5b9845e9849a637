"""Builds a PyTorch model and its tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
import torch
from torch import nn

from convfuzz.tensor import Array


def make_model(forward: Callable[..., list[torch.Tensor]], **members: object) -> nn.Module:
    model = type("Model", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        if type(member) is torch.Tensor:
            model.register_buffer(name, member)
        else:
            setattr(model, name, member)
    return model.eval()


def filled(module: nn.Module, **tensors: torch.Tensor) -> nn.Module:
    for name, tensor in tensors.items():
        getattr(module, name).data = tensor
    return module


def filled_quantized(
    module: nn.Module,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    scale: float,
    zero_point: int,
) -> nn.Module:
    module.set_weight_bias(weight, bias)
    module.scale, module.zero_point = scale, zero_point
    return module


def shaped_for(module: nn.Module, weight: Array) -> Array:
    """The weight keeps the shape that the module gave it."""
    return np.resize(weight, module.weight().shape)


def channels_last_1d(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.transpose(1, 2).contiguous().transpose(1, 2)


def with_gaps(array: Array, gaps: list[int]) -> Array:
    # The filler fits every type, and spoils any sum that reads it.
    return np.pad(array, [(0, gap) for gap in gaps], constant_values=99)


def between_gaps(tensor: torch.Tensor, gaps: list[int]) -> torch.Tensor:
    return tensor[tuple(slice(-gap or None) for gap in gaps)]


def each_call(arguments: Callable[..., Any], inputs: Sequence[Sequence[Array]]) -> list[Any]:
    return [arguments(*arrays) for arrays in inputs]
