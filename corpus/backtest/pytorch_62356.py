"""A quantized Conv1d makes a pair of its scalar kernel size."""

import torch

layer = torch.nn.quantized.Conv1d(2, 4, kernel_size=3)
x = torch.quantize_per_tensor(torch.ones(1, 2, 8), 1.0, 0, torch.quint8)
assert layer(x).shape == (1, 4, 6)
