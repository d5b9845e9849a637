"""The backward operator divides by its groups before it checks them."""

import contextlib

import torch

x, weight, dy = torch.ones(2, 2, 8), torch.ones(2, 5, 3), torch.ones(2, 5, 10)
geometry = {"stride": [1], "padding": [0], "dilation": [1], "output_padding": [0]}
with contextlib.suppress(RuntimeError):
    torch.ops.aten.convolution_backward(
        dy, x, weight, None, transposed=True, groups=0, output_mask=[False, True, False], **geometry
    )
