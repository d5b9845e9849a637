"""An internal operator reads an empty list of paddings."""

import contextlib

import torch

with contextlib.suppress(RuntimeError):
    torch._C._nn.thnn_conv2d(torch.ones(1), torch.ones(9), [5], torch.ones(3), [9], [])
