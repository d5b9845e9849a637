"""A stride of 2^32 ends the process."""

import contextlib

import torch
from torch.nn import functional

with contextlib.suppress(RuntimeError):
    functional.conv1d(torch.ones(20, 16, 50), torch.ones(33, 16, 3), stride=2**32)
