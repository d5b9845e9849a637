"""Writes the script that takes a problem through one of ExecuTorch's flows."""

from __future__ import annotations

import pkgutil

import numpy as np
from executorch.runtime import Runtime

from convfuzz.backend import Options
from convfuzz.frameworks.torch_source import FloatModule, call
from convfuzz.problem import Problem
from convfuzz.script import Script, fill

CADENCE_QUANTIZERS = {
    "default": "CadenceDefaultQuantizer",
    "fused": "CadenceFusedConvReluQuantizer",
    "int16": "CadenceWith16BitConvActivationsQuantizer",
}
_PARTITIONERS = {
    "xnnpack": "executorch.backends.xnnpack.partition.xnnpack_partitioner.XnnpackPartitioner",
    "vulkan": "executorch.backends.vulkan.partitioner.vulkan_partitioner.VulkanPartitioner",
}


def has_runtime(variant: Options) -> bool:
    """Whether this install can execute what the variant delegates."""
    backend = "VulkanBackend" if variant["target"] == "vulkan" else None
    if variant["target"] == "custom" and "partitioner" in variant:
        partitioner = pkgutil.resolve_name(variant["partitioner"])
        partitioner = partitioner() if isinstance(partitioner, type) else partitioner
        backend = getattr(getattr(partitioner, "delegation_spec", None), "backend_id", None)
    return backend is None or backend in Runtime.get().backend_registry.registered_backend_names


def has_dynamic_shapes(problem: Problem) -> bool:
    return len({tensor.values.shape for tensor in problem.inputs}) > 1


def write_stages(problem: Problem, variant: Options) -> list[str]:
    """The parts of the script that follow the model: each is imports, a blank line, definitions."""
    target, quantization = variant["target"], variant.get("quantization", "none")
    if target == "cadence":
        return [_cadence(quantization, planted="planted" in variant)]
    parts = []
    if target == "custom" and "quantizer" in variant:
        parts.append(_part("own_quantizer", quantizer=_own(variant["quantizer"])))
    elif quantization != "none":
        config = f"is_per_channel={problem.per_channel}, is_dynamic={quantization == 'dynamic'}"
        parts.append(_part("xnnpack_quantizer", config=config))
    fields = {"parameter": "", "module": "model", "partitioner": ""}
    if parts:
        parts.append(_part("quantize"))
        fields.update(parameter="quantized", module="quantized")
    if target in _PARTITIONERS:
        module, _, name = _PARTITIONERS[target].rpartition(".")
        parts.append(f"from {module} import {name}")
        fields["partitioner"] = f"{name}()"
    elif target == "custom" and "partitioner" in variant:
        parts.append("import pkgutil")
        fields["partitioner"] = _own(variant["partitioner"])
    if has_runtime(variant):
        return [*parts, _part("runtime", **fields)]
    if target != "vulkan":
        return [*parts, _part("no_runtime", check="", **fields)]
    check = "    check_vulkan_graphs(edge)\n"
    return [*parts, _part("vulkan_rules"), _part("no_runtime", check=check, **fields)]


def write_script(problem: Problem, variant: Options) -> Script:
    model = FloatModule(problem)
    parts = [part.rstrip().partition("\n\n") for part in write_stages(problem, variant)]
    example, dynamic_shapes = "calls[0]", "None"
    # Memory is planned for the example, so that has the largest size of each dimension.
    shapes = [np.array([array.shape for array in arrays]) for arrays in model.arguments.values()]
    if has_dynamic_shapes(problem):
        zeros = (f'np.zeros({sizes.max(axis=0).tolist()}, "float32")' for sizes in shapes)
        example = call("arguments", *zeros)
        dynamic_shapes = f"[{', '.join(map(_dynamic_dimensions, shapes))}]"
    source = _part(
        "",
        imports="\n".join(dict.fromkeys(imports for imports, _, _ in parts)),
        model=model.source(),
        example=example,
        dynamic_shapes=dynamic_shapes,
        stages="\n\n\n".join(definitions for _, _, definitions in parts if definitions),
    )
    stages = [stage for stage in ("quantize", "lower", "load") if f"\ndef {stage}(" in source]
    dtype = "f16" if problem.dtype == "f16" else "f32"
    return Script(source, stages, model.inputs, model.tensors, output_dtype=dtype)


def _part(name: str, **fields: object) -> str:
    return fill(__package__, f"executorch_{name}".rstrip("_"), **fields)


def _dynamic_dimensions(sizes: np.ndarray) -> str:
    changing = np.flatnonzero(np.ptp(sizes, axis=0))
    bounds = (f"{axis}: torch.export.Dim.AUTO(max={sizes[:, axis].max()})" for axis in changing)
    return f"{{{', '.join(bounds)}}}"


def _own(import_path: str) -> str:
    """The source of the user's object, or of a new one if the path names a class."""
    source = f"pkgutil.resolve_name({import_path!r})"
    return f"{source}()" if isinstance(pkgutil.resolve_name(import_path), type) else source


def _cadence(quantization: str, planted: bool) -> str:
    return _part(
        "cadence",
        quantizer=CADENCE_QUANTIZERS[quantization],
        activations="int16" if quantization == "int16" else "int8",
        planted=_part("cadence_planted") if planted else "",
        fusion=_part("cadence_fusion") if quantization == "fused" else "",
    )
