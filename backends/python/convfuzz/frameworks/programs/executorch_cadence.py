"""Takes a model through Cadence's flow, and checks what its quantizers promise."""

from __future__ import annotations

import typing
from collections.abc import Sequence

import torch
import typing_extensions

# Cadence's passes assume Python 3.12.
vars(typing).setdefault("override", typing_extensions.override)
from executorch.backends.cadence.aot import (  # noqa: E402, F401 - the second registers operators.
    compiler,
    ref_implementations,
)
from executorch.backends.cadence.aot.quantizer import quantizer as cadence  # noqa: E402

from convfuzz.frameworks.programs.executorch import BrokenContract  # noqa: E402


def make_quantizer(name: str) -> cadence.CadenceQuantizer:
    return getattr(cadence, name)()


def without_fusion(quantizer: cadence.CadenceQuantizer) -> cadence.CadenceQuantizer:
    """A planted fault, not Cadence's: no pattern is left to fuse a convolution and a ReLU."""
    quantizer.quantizers = [
        q for q in quantizer.quantizers if len(q.pattern.partition_types()) == 1
    ]
    return quantizer


def convert(
    model: torch.nn.Module,
    example: tuple[torch.Tensor, ...],
    quantizer: cadence.CadenceQuantizer,
    calls: Sequence[Sequence[torch.Tensor]],
    activations: str,
    checks: Sequence[typing.Callable[[torch.fx.Node], None]],
) -> torch.fx.GraphModule:
    converted = compiler.get_fake_quant_model(model, example, quantizer, calls)
    for node in converted.graph.nodes:
        if node.target in (torch.ops.aten.conv1d.default, torch.ops.aten.conv2d.default):
            check_annotation(node, activations)
            for check in checks:
                check(node)
    return converted


def check_annotation(conv: torch.fx.Node, activations: str) -> None:
    annotation = conv.meta.get("quantization_annotation")
    if annotation is None or len(annotation.input_qspec_map) < 2:
        raise BrokenContract("a convolution's input and weight must be annotated on it")
    if next(iter(annotation.input_qspec_map.values())).dtype != getattr(torch, activations):
        raise BrokenContract(f"a convolution's input must be annotated as {activations}")


def check_fusion(conv: torch.fx.Node) -> None:
    chain = [conv]
    while len(chain[-1].users) == 1 and (len(chain) == 1 or "quantize" in str(chain[-1].target)):
        chain += chain[-1].users
    if chain[-1].target == torch.ops.aten.relu.default:
        if len(chain) > 2 or conv.meta["quantization_annotation"].output_qspec:
            raise BrokenContract("a convolution must not be requantized before its ReLU")
        after = chain[-1].meta.get("quantization_annotation")
        if after is None or after.output_qspec is None or after.input_qspec_map:
            raise BrokenContract("a fused ReLU must be annotated on its output alone")


def apply_passes(
    converted: torch.fx.GraphModule,
    example: tuple[torch.Tensor, ...],
    quantizer: cadence.CadenceQuantizer,
) -> torch.export.ExportedProgram:
    program = torch.export.export(converted, example, strict=True)
    return compiler.apply_pre_edge_transform_passes(program, quantizer)


def load(program: torch.export.ExportedProgram) -> torch.nn.Module:
    """Cadence's reference operators run in PyTorch."""
    return program.module()
