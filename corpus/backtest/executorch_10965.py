"""A 2-D convolution whose stride has one element is taken for a 1-D one."""

import torch

from executorch_xnnpack import check

check(torch.nn.Conv2d(3, 3, 5, stride=[2]), torch.randn(1, 3, 16, 16))
