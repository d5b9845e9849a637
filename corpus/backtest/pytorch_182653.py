"""QNNPACK divides by zero where the groups do not divide the output channels."""

import contextlib

import torch

torch.backends.quantized.engine = "qnnpack"
x = torch.quantize_per_tensor(torch.ones(1, 8, 4, 4), 1.0, 0, torch.quint8)
weight = torch.quantize_per_tensor(torch.ones(6, 1, 3, 1), 1.0, 0, torch.qint8)
with contextlib.suppress(RuntimeError):
    torch.nn.quantized.functional.conv2d(x, weight, None, groups=8)
