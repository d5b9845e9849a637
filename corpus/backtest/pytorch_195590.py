"""The compiler raises an error where eager mode gives an empty transposed output."""

import torch

torch.set_num_threads(2)  # With one, eager mode leaves a 1x1 kernel to code that raises too.
layer, x = torch.nn.ConvTranspose2d(8, 4, 1, padding=1), torch.ones(12, 8, 2, 2)
shape = layer(x).shape
print("eager mode gives", shape, flush=True)
assert torch.compile(layer)(x).shape == shape
