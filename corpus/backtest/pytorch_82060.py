"""A channels-last weight with one input channel gives wrong values on a contiguous input."""

import torch
from torch.nn import functional

x, weight = torch.rand(1, 1, 100, 100), torch.rand(64, 1, 3, 3)
y = functional.conv2d(x, weight.to(memory_format=torch.channels_last), padding=1)
assert torch.allclose(y, functional.conv2d(x, weight, padding=1), atol=1e-4), "wrong values"
