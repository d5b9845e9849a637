"""A transposed convolution of oneDNN's own tensors runs as a forward one."""

import torch
from torch.nn import functional

x, weight = torch.ones(1, 1, 1, 4, 4).to_mkldnn(), torch.ones(1, 1, 1, 4, 4).to_mkldnn()
y = functional.conv_transpose3d(x, weight, stride=(1, 4, 4), padding=(0, 2, 2))
assert y.shape == (1, 1, 1, 12, 12), f"wrong shape {y.shape}"
