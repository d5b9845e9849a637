"""The compiler guesses the wrong output strides for a permuted input of one channel."""

import torch
from torch.nn import functional

x, weight = torch.ones(5, 30, 1), torch.ones(5, 1, 1)
y = torch.compile(lambda x, weight: functional.conv1d(x.transpose(1, 2), weight))(x, weight)
assert torch.equal(y, torch.ones(5, 5, 30))
