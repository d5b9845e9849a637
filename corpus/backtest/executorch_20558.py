"""A quantized 1-D convolution with an even kernel and `same` padding gives wrong values."""

import torch

from executorch_xnnpack import check

check(torch.nn.Conv1d(2, 4, 4, padding="same"), torch.randn(1, 2, 16), quantized=True)
