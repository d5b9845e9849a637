"""NNPACK is given a padding that reaches the kernel, which it cannot take."""

import torch
from torch.nn import functional

torch.backends.mkldnn.enabled = False
y = functional.conv1d(torch.ones(16, 1, 1), torch.ones(1, 1, 1), padding=1)
assert y.shape == (16, 1, 3)
