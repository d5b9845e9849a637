"""A layer with a named padding cannot be quantized."""

import torch

model = torch.nn.Sequential(torch.nn.Conv2d(1, 1, 3, padding="same")).eval()
model.qconfig = torch.quantization.default_qconfig
observed = torch.quantization.prepare(model)
observed(torch.rand(1, 1, 5, 5))
torch.quantization.convert(observed)
