"""A quantized convolution with an even kernel, `same` padding and a ReLU fails when run."""

import torch

from executorch_xnnpack import check

layers = torch.nn.Sequential(torch.nn.Conv2d(1, 16, (32, 1), padding="same"), torch.nn.ReLU())
check(layers, torch.randn(1, 1, 256, 1), quantized=True)
