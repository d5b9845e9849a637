"""A transposed convolution takes a dilation of 0 on oneDNN, and only there."""

import contextlib

import torch
from torch.nn import functional

with contextlib.suppress(RuntimeError):
    functional.conv_transpose2d(torch.ones(2, 3, 64, 64), torch.ones(3, 4, 1, 1), dilation=(7, 0))
    raise AssertionError("accepted")
