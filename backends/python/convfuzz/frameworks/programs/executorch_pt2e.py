"""Quantizes an exported program for ExecuTorch."""

from __future__ import annotations

from collections.abc import Sequence

import executorch.kernels.quantized  # noqa: F401 - registers the operators.
import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import Quantizer


def for_xnnpack(**config: bool) -> Quantizer:
    settings = xnnpack_quantizer.get_symmetric_quantization_config(**config)
    return xnnpack_quantizer.XNNPACKQuantizer().set_global(settings)


def convert(
    program: torch.export.ExportedProgram,
    quantizer: Quantizer,
    calls: Sequence[Sequence[torch.Tensor]],
) -> torch.fx.GraphModule:
    prepared = prepare_pt2e(program.module(), quantizer)
    for call in calls:
        prepared(*call)
    return convert_pt2e(prepared)
