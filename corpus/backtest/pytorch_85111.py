"""No groups at all end the process, where an error is due."""

import contextlib

import torch
from torch.nn import functional

with contextlib.suppress(RuntimeError):
    functional.conv2d(torch.ones(1, 2, 3, 3), torch.ones(2, 2, 1, 1), groups=0)
