"""Threads that share a QNNPACK layer race on its buffers."""

from concurrent.futures import ThreadPoolExecutor

import torch

torch.backends.quantized.engine = "qnnpack"
layer = torch.jit.script(torch.nn.quantized.Conv2d(64, 64, 3, padding=1))
images = [torch.ones(1, 64, 50, width) for width in (50, 100, 200)]
inputs = [torch.quantize_per_tensor(image, 1.0, 0, torch.quint8) for image in images]
for x in inputs:
    layer(x)
print("one thread is right", flush=True)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(layer, inputs * 60))
