"""A transposed convolution with one input channel gives garbage for a channels-last weight."""

import torch
from torch.nn import functional

x, weight = torch.ones(1, 1, 2, 2), torch.ones(1, 2, 5, 5)
permuted = [each.contiguous(memory_format=torch.channels_last) for each in (x, weight)]
y = functional.conv_transpose2d(*permuted, torch.zeros(2))
assert torch.equal(y, functional.conv_transpose2d(x, weight)), "wrong values"
