"""A depthwise convolution in KernelBench's format: a problem, and a solution beside it.

python kernelbench_depthwise.py
"""

import torch
from torch import nn

import convfuzz


class Model(nn.Module):
    def __init__(
        self,
        in_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: int = 0,
        bias: bool = False,
    ):
        super().__init__()
        self.conv2d = nn.Conv2d(
            in_channels, in_channels, kernel_size, stride, padding, groups=in_channels, bias=bias
        )

    def forward(self, x):
        return self.conv2d(x)


def get_inputs():
    return [torch.rand(16, 64, 256, 256)]


def get_init_inputs():
    return [64, 3, 1, 0]


class ModelNew(nn.Module):
    def __init__(self, in_channels, kernel_size, stride=1, padding=0, bias=False):
        super().__init__()
        self.size, self.stride, self.padding = kernel_size, stride, padding
        self.weight = nn.Parameter(torch.randn(in_channels, kernel_size, kernel_size))
        self.bias = nn.Parameter(torch.randn(in_channels)) if bias else None

    def forward(self, x):
        x = nn.functional.pad(x, [self.padding] * 4)
        windows = x.unfold(2, self.size, self.stride).unfold(3, self.size, self.stride)
        y = (windows * self.weight[:, None, None]).sum((-2, -1))
        return y if self.bias is None else y + self.bias[:, None, None]


if __name__ == "__main__":
    convfuzz.check(ModelNew, cases=200)
