"""From a batch of 16, NNPACK spreads a NaN to outputs whose window has none."""

import torch
from torch.nn import functional

torch.backends.mkldnn.enabled = False
x = torch.ones(16, 1, 12)
x[:, :, -1] = float("nan")
y = functional.conv1d(x, torch.ones(1, 1, 3))
assert not y[:, :, :-1].isnan().any(), "NaN has spread"
