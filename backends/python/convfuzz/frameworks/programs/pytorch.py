"""Quantizes and runs a model in PyTorch's eager mode."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from types import ModuleType

import numpy as np
import torch
from torch import nn

from convfuzz.program.flags import MAY_BE_DEGENERATE
from convfuzz.tensor import Array


def convert(
    quantization: ModuleType,
    model: nn.Module,
    calls: Sequence[Sequence[torch.Tensor]],
    fused: list[list[str]],
    reduce_range: bool,
    weight_observer: object,
) -> nn.Module:
    for modules in fused:
        quantization.fuse_modules(model, modules, inplace=True)
    activation = quantization.MinMaxObserver.with_args(reduce_range=reduce_range)
    model.qconfig = quantization.QConfig(activation, quantization.default_weight_observer)
    model.conv.qconfig = quantization.QConfig(activation, weight_observer)
    prepared = quantization.prepare(model)
    for call in calls:
        prepared(*call)
    return quantization.convert(prepared)


def to_array(tensor: torch.Tensor) -> Array:
    if not MAY_BE_DEGENERATE:
        return np.asarray(tensor.detach().cpu().float())
    if math.prod(filter(None, tensor.shape)) > 2**48:  # It is empty, yet too large for numpy.
        return np.empty(0, "float32")
    tensor = tensor.detach().cpu()
    return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())


def to_arrays(tensors: Sequence[torch.Tensor]) -> list[Array]:
    return [to_array(tensor) for tensor in tensors]


def infer(model: nn.Module, tensors: Sequence[torch.Tensor]) -> list[Array]:
    with torch.no_grad():
        return to_arrays(model(*tensors))


def track_only(model: nn.Module, sources: Sequence[torch.Tensor]) -> None:
    model.requires_grad_(False)
    for source in sources:
        source.requires_grad_()


def differentiate(
    model: nn.Module,
    tensors: Sequence[torch.Tensor],
    sources: Sequence[torch.Tensor],
    gradient: torch.Tensor,
) -> list[Array]:
    """The model's outputs, then the gradients that the first of them gives each of `sources`."""
    track_only(model, sources)
    outputs = model(*tensors)
    # An error here would hide the wrong shape.
    if MAY_BE_DEGENERATE and gradient.shape != outputs[0].shape:
        gradient = torch.ones_like(outputs[0])
    return to_arrays([*outputs, *torch.autograd.grad(outputs[0], sources, gradient)])


def infer_codes(model: nn.Module, tensors: Sequence[torch.Tensor]) -> list[Array]:
    with torch.no_grad():
        return [output.int_repr().numpy() for output in model(*tensors)]


def declines(error: Exception, stage: str) -> bool:
    refusals = (
        r"(FBGEMM|QNNPACK|ONEDNN) (only supports|doesn't support|does not support)",
        r"Per Channel Quantization is currently disabled|observer is not supported yet",
        r"not implemented for '\w+'",  # A type that an operator lacks, in older releases.
        r"Could not run 'aten::|No such operator",  # An operator that an older release lacks.
        r"Quantized copy only works with contiguous",  # Padding with zeros copies.
    )
    if type(error).__name__ == "BrokenContract":  # Its message may quote a refusal.
        return False
    return isinstance(error, NotImplementedError) or any(re.search(r, str(error)) for r in refusals)
