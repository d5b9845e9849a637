"""Lowers a script's module to ExecuTorch's XNNPACK delegate, and compares it with PyTorch."""

import os
import sys

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)  # For flatc.
torch.manual_seed(0)


def check(module: torch.nn.Module, x: torch.Tensor, quantized: bool = False) -> None:
    module.eval()
    if quantized:
        config = xnnpack_quantizer.get_symmetric_quantization_config()
        quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
        observed = prepare_pt2e(torch.export.export(module, (x,)).module(), quantizer)
        observed(x)
        module = convert_pt2e(observed)
    exported = torch.export.export(module, (x,))
    lowered = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    program = Runtime.get().load_program(lowered.to_executorch().buffer)
    (y,) = program.load_method("forward").execute([x])
    error = (y - module(x)).abs().max()
    assert error < 0.1, f"wrong values, by {error:.2f}"
