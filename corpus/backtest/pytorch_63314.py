"""The input's gradient of a pointwise transposed convolution ignores the stride."""

import os

import torch
from torch.nn import functional

x = torch.ones(1, 1, 1, 2, requires_grad=True)
y = functional.conv_transpose2d(x, torch.ones(1, 1, 1, 1), stride=2)
y.backward(torch.tensor([[[[1.0, 2.0, 3.0]]]]))
wrong = x.grad.flatten().tolist() != [1, 3]
print("wrong gradient" if wrong else "right", flush=True)
os._exit(wrong)  # After a backward pass, PyTorch 1.7 hangs as Python 3.9 exits.
