"""Loads what the workers load, so that Python caches the bytecode of a new environment."""

import importlib
import importlib.util

MODULES = [
    "torch",
    "triton.runtime.interpreter",
    "jax.numpy",
    "hypothesis",
    "cloudpickle",
    "onnx",
    "onnxruntime",
    "tensorflow",
    "MNN",
    "tvm.relax.frontend.onnx",
    "ai_edge_litert.schema_py_generated",
    "executorch.backends.cadence.aot.compiler_funcs",
    "executorch.backends.cadence.aot.ref_implementations",
    "executorch.backends.vulkan.partitioner.vulkan_partitioner",
    "executorch.backends.xnnpack.partition.xnnpack_partitioner",
    "executorch.backends.xnnpack.quantizer.xnnpack_quantizer",
    "executorch.runtime",
]

for module in MODULES:
    if importlib.util.find_spec(module.partition(".")[0]):
        importlib.import_module(module)

if importlib.util.find_spec("executorch"):
    import torch
    from executorch.exir import to_edge

    # Tracing loads as much again.
    example = (torch.ones(1, 1, 1),)
    to_edge(torch.export.export(torch.nn.Conv1d(1, 1, 1), example, strict=True)).to_executorch()
