"""Builds a PyTorch model and its tensors."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Callable

import numpy as np
import torch
from torch import nn

from convfuzz.tensor import Array

HAS_BACKWARD_OPERATOR = bool(torch._C._jit_get_schemas_for_operator("aten::convolution_backward"))
HAS_NAMED_PADDING = hasattr(torch, "_convolution_mode")  # From release 1.9.


def make_model(
    forward: Callable[..., list[torch.Tensor]], buffers: dict[str, torch.Tensor], **members: object
) -> nn.Module:
    model = type("Model", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(model, name, member)
    for name, tensor in buffers.items():
        model.register_buffer(name, tensor)
    model.eval()
    return model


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
    # `contiguous` would keep the old strides where an axis has one element.
    return tensor.transpose(1, 2).clone(memory_format=torch.contiguous_format).transpose(1, 2)


def with_gaps(array: Array, gaps: list[int]) -> Array:
    # The filler fits every type, and spoils any sum that reads it.
    return np.pad(array, [(0, gap) for gap in gaps], constant_values=99)


def between_gaps(tensor: torch.Tensor, gaps: list[int]) -> torch.Tensor:
    return tensor[tuple(slice(-gap or None) for gap in gaps)]


def spread(array: Array, order: list[int], step: int) -> Array:
    """The memory of a view: its dimensions in that order, with a filler between its elements."""
    array = array.transpose(order)
    memory = np.full((*array.shape[:-1], array.shape[-1] * step), 99, array.dtype)
    memory[..., ::step] = array
    return memory


def viewed(memory: torch.Tensor, order: list[int], step: int) -> torch.Tensor:
    return memory[..., ::step].permute(np.argsort(order).tolist())


def first_value(array: Array) -> Array:
    return np.resize(array, ())


def backward_alone(
    x: torch.Tensor, weight: torch.Tensor, sizes: Array, bias: list[int] | None, *arguments: object
) -> None:
    """Autograd never gets past a forward pass that raises, but `torch.nn.grad` calls this."""
    with suppress(RuntimeError):
        torch.ops.aten.convolution_backward(x.new_ones(sizes.tolist()), x, weight, bias, *arguments)


def each_call(arguments: Callable[..., Any], inputs: Sequence[Sequence[Array]]) -> list[Any]:
    return [arguments(*arrays) for arrays in inputs]
