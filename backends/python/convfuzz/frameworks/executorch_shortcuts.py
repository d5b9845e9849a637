"""Spares ExecuTorch the work that has nothing to do with lowering a convolution.

An exported script takes none of these shortcuts.
"""

from __future__ import annotations

import functools
from contextlib import AbstractContextManager
from unittest import mock

from executorch.backends.xnnpack.partition.graphs import bilinear_2d, sdpa
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer
from torch._export import utils as export_utils
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.observer import HistogramObserver
from tqdm import tqdm  # type: ignore[import-untyped]


@functools.cache
def take_always() -> None:
    """These change no graph."""
    tqdm.monitor_interval = 0  # Its thread would keep the process from being copied.
    # torch.export looks up every operator's name anew, for a quarter of each lowering.
    if lookup := getattr(export_utils, "_materialize_cpp_cia_ops", None):
        export_utils._materialize_cpp_cia_ops = functools.cache(lookup)
    # Tracing the patterns of upsampling and attention takes 7 s, and no case has either.
    bilinear_2d.get_graphs_dict = dict
    sdpa.get_graphs = list
    # Those of quantization-aware training take 20 s in each graph that has a batch norm.
    quantize_pt2e._fold_conv_bn_qat = lambda model: model
    # A batch norm that follows a convolution is folded into it before the quantizer sees it.
    patterns = XNNPACKQuantizer.SUPPORTED_PATTERNS
    XNNPACKQuantizer.SUPPORTED_PATTERNS = [each for each in patterns if "bn" not in each.name]


@functools.cache
def take_on_vulkan() -> None:
    """Its traced patterns are those of transformers, and take 4 s in each lowering."""
    from executorch.backends.vulkan import patterns

    for entry in getattr(patterns, "fusable_patterns", {}).values():
        entry.get_graphs_fn = None


def calibrating_by_range() -> AbstractContextManager[object]:
    """The search for outliers takes longer than a lowering, and longest on the fewest values.

    This changes the scales, so a case that is run alone does without it.
    """
    return mock.patch.object(
        HistogramObserver, "_non_linear_param_search", lambda own: (own.min_val, own.max_val)
    )
