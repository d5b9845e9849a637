"""Writes the script that takes a problem through one of ExecuTorch's flows."""

from __future__ import annotations

import ctypes
import functools
import os
import pkgutil
from typing import Any

import numpy as np
from executorch.runtime import Runtime
from torch import ones
from torch.export import export
from torch.nn import Conv2d

from convfuzz.assemble import Entry, assemble
from convfuzz.backend import Options
from convfuzz.expression import imported, quoted, variable
from convfuzz.frameworks.programs import executorch as program
from convfuzz.frameworks.torch_model import FloatModule, torch
from convfuzz.problem import Problem
from convfuzz.script import Script
from convfuzz.tensor import Array

CADENCE_QUANTIZERS = {
    "default": "CadenceDefaultQuantizer",
    "fused": "CadenceFusedConvReluQuantizer",
    "int16": "CadenceWith16BitConvActivationsQuantizer",
}
_PARTITIONERS = {
    "xnnpack": "executorch.backends.xnnpack.partition.xnnpack_partitioner.XnnpackPartitioner",
    "vulkan": "executorch.backends.vulkan.partitioner.vulkan_partitioner.VulkanPartitioner",
}

# The stages read these three as they run, so that a batch can put its own in their place.
_MODEL, _CALLS, _EXAMPLE = variable("model"), variable("calls"), variable("example")
_EXPORT = variable("export")


def _delegates() -> set[str]:
    return set(Runtime.get().backend_registry.registered_backend_names)


@functools.cache
def load_runtime(library: str) -> set[str]:
    """Loads a shared library, and returns the delegates that it registered with the runtime."""
    before = _delegates()
    ctypes.CDLL(os.path.abspath(library))
    return _delegates() - before


def has_runtime(variant: Options) -> bool:
    """Whether this install can execute what the variant delegates."""
    if "runtime" in variant:
        load_runtime(variant["runtime"])
    backend = "VulkanBackend" if variant["target"] == "vulkan" else None
    if variant["target"] == "custom" and "partitioner" in variant:
        partitioner = pkgutil.resolve_name(variant["partitioner"])
        partitioner = partitioner() if isinstance(partitioner, type) else partitioner
        backend = getattr(getattr(partitioner, "delegation_spec", None), "backend_id", None)
    return backend is None or backend in _delegates()


def has_dynamic_shapes(problem: Problem) -> bool:
    return len({tensor.values.shape for tensor in problem.inputs}) > 1


def flow_of(problem: Problem, variant: Options) -> object:
    """A key that is equal for problems whose scripts have the same stages."""
    is_configured = variant["target"] != "cadence" and "quantizer" not in variant
    is_quantized = variant.get("quantization", "none") != "none"
    return frozenset(variant.items()), is_configured and is_quantized and problem.per_channel


def rehearse(variant: Options) -> None:
    """Lowers one convolution, which loads what the flow needs. The runtime takes no part."""
    model, example = Conv2d(1, 1, 1).eval(), (ones(1, 1, 2, 2),)
    if (target := variant["target"]) == "cadence":
        from convfuzz.frameworks.programs import executorch_cadence as cadence

        quantizer = cadence.make_quantizer(CADENCE_QUANTIZERS["default"])
        cadence.convert(model, example, quantizer, [example], "int8", [])
    else:
        own = [pkgutil.resolve_name(_PARTITIONERS[target])()] if target in _PARTITIONERS else []
        program.to_edge(export(model, example), own)


def write_script(problem: Problem, variant: Options) -> Script:
    model, arguments = FloatModule(problem), variable("arguments")
    example, dynamic_shapes = _CALLS[0], None
    if has_dynamic_shapes(problem):
        shapes = [np.array([array.shape for array in arrays]) for arrays in model.feeds.values()]
        # Memory is planned for the example, so that has the largest size of each dimension.
        zeros = imported("numpy", "np").zeros
        example = arguments(*(zeros(sizes.max(axis=0).tolist(), "float32") for sizes in shapes))
        dynamic_shapes = list(map(_dynamic_dimensions, shapes))
    entries: dict[str, Entry] = {
        "forward": model.forward,
        "arguments": model.arguments,
        "model": model.build(),
        "calls": model.calls(),
        "example": example,
        "export": lambda module: torch.export.export(
            module, _EXAMPLE, dynamic_shapes=dynamic_shapes
        ),
        **(_cadence(variant) if variant["target"] == "cadence" else _stages(problem, variant)),
        "run": lambda method, *arrays: quoted(program.infer)(method, arguments(*arrays)),
        "declines": program.declines,
    }
    dtype = "f16" if problem.dtype == "f16" else "f32"
    return assemble(entries, model.inputs, model.tensors, output_dtype=dtype)


def _dynamic_dimensions(sizes: Array) -> dict[int, object]:
    changing = np.flatnonzero(np.ptp(sizes, axis=0)).tolist()
    return {axis: torch.export.Dim.AUTO(max=int(sizes[:, axis].max())) for axis in changing}


def _stages(problem: Problem, variant: Options) -> dict[str, Entry]:
    target, runs = variant["target"], has_runtime(variant)
    partitioners = [imported(_PARTITIONERS[target])()] if target in _PARTITIONERS else []
    if "partitioner" in variant:
        partitioners = [_own(variant["partitioner"])]

    def lower(module: Any) -> Any:
        edge = quoted(program.to_edge)(_EXPORT(module), partitioners)
        return edge.to_executorch() if runs else edge

    stages: dict[str, Entry] = {"lower": lambda: lower(_MODEL)}
    if "quantizer" in variant or variant.get("quantization", "none") != "none":
        stages = {
            "quantize": lambda: _quantize(problem, variant),
            "lower": lower,
        }
    if runs:
        if "runtime" in variant:
            stages["runtime"] = imported("ctypes").CDLL(os.path.abspath(variant["runtime"]))
        return {**stages, "load": program.load}
    in_pytorch = quoted(program.in_pytorch)
    if target != "vulkan":
        return {**stages, "load": lambda edge: in_pytorch(edge)}
    # Each flow's imports take seconds, and an install may lack those of the others.
    from convfuzz.frameworks.programs.executorch_vulkan import checked

    return {**stages, "load": lambda edge: in_pytorch(quoted(checked)(edge))}


def _quantize(problem: Problem, variant: Options) -> Any:
    from convfuzz.frameworks.programs import executorch_pt2e as pt2e

    if "quantizer" in variant:
        quantizer = _own(variant["quantizer"])
    else:
        is_dynamic = variant["quantization"] == "dynamic"
        quantizer = quoted(pt2e.for_xnnpack)(
            is_per_channel=problem.per_channel, is_dynamic=is_dynamic
        )
    return quoted(pt2e.convert)(_EXPORT(_MODEL), quantizer, _CALLS)


def _own(import_path: str) -> Any:
    """The user's object, or a new one if the path names a class."""
    named = imported("pkgutil").resolve_name(import_path)
    return named() if isinstance(pkgutil.resolve_name(import_path), type) else named


def _cadence(variant: Options) -> dict[str, Entry]:
    from convfuzz.frameworks.programs import executorch_cadence as cadence

    quantization, quantizer = variant["quantization"], variable("quantizer")
    made = quoted(cadence.make_quantizer)(CADENCE_QUANTIZERS[quantization])
    activations = "int16" if quantization == "int16" else "int8"
    checks = [cadence.check_fusion] if quantization == "fused" else []
    return {
        "quantizer": quoted(cadence.without_fusion)(made) if "planted" in variant else made,
        "quantize": lambda: quoted(cadence.convert)(
            _MODEL, _EXAMPLE, quantizer, _CALLS, activations, checks
        ),
        "lower": lambda converted: quoted(cadence.apply_passes)(converted, _EXAMPLE, quantizer),
        "load": cadence.load,
    }
