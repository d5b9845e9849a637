"""NNPACK is given a kernel above 16, which it cannot take."""

import torch
from torch.nn import functional

torch.backends.mkldnn.enabled = False
functional.conv2d(torch.ones(20, 4, 18, 260), torch.ones(4, 4, 18, 18))
