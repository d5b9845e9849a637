"""NNPACK reads a weight that is not contiguous as if it were."""

import torch
from torch.nn import functional

torch.backends.mkldnn.enabled = False
x, weight = torch.rand(16, 2, 8, 8), torch.rand(2, 3, 3, 3).transpose(0, 1)
y = functional.conv2d(x, weight)
assert torch.allclose(y, functional.conv2d(x, weight.contiguous()), atol=1e-3), "wrong values"
