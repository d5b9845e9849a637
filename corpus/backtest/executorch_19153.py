"""A channels-last input of one channel fails when run."""

import torch

from executorch_xnnpack import check

check(torch.nn.Conv2d(1, 5, 1), torch.randn(1, 1, 7, 5).to(memory_format=torch.channels_last))
