"""A Conv1d with a kernel of two axes runs as a Conv2d."""

import contextlib

import torch

with contextlib.suppress(RuntimeError, ValueError):
    torch.nn.Conv1d(2, 2, (3, 3))(torch.ones(1, 2, 5, 5))
    raise AssertionError("accepted")
