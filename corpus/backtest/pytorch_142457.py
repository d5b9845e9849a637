"""An internal operator trusts a kernel size that is not its weight's."""

import contextlib

import torch

with contextlib.suppress(RuntimeError):
    x, weight = torch.ones(8, 2, 1, 6, 2), torch.ones(2, 2, 3, 3, 3)
    torch.ops.aten.slow_conv_transpose3d(x, weight, kernel_size=[2, 3, 2])
    raise AssertionError("accepted")
