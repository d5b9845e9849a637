"""The compiler guesses the wrong output strides for a 1-D channels-last weight."""

import torch
from torch.nn import functional

x, weight = torch.ones(20, 16, 50), torch.ones(33, 1, 16).transpose(1, 2)
y = torch.compile(lambda x, weight: functional.conv1d(x, weight))(x, weight)
assert torch.equal(y, functional.conv1d(x, weight))
