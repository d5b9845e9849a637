"""The compiler raises an error where eager mode gives an empty transposed output."""

import torch

layer, x = torch.nn.ConvTranspose2d(8, 4, 1, padding=1), torch.ones(12, 8, 2, 2)
shape = layer(x).shape
assert torch.compile(layer)(x).shape == shape
