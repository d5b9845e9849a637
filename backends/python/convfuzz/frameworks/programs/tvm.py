"""Compiles an ONNX model with TVM's Relax, and runs it on the CPU."""

from __future__ import annotations

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from convfuzz.tensor import Array


def import_model(model: bytes, channels_last: bool) -> tvm.IRModule:
    module = relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load_from_string(model)))
    if not channels_last:
        return module
    layouts = {
        "relax.nn.conv1d": ["NWC", "WIO"],
        "relax.nn.conv2d": ["NHWC", "HWIO"],
        "relax.nn.conv3d": ["NDHWC", "DHWIO"],
    }
    return relax.transform.ConvertLayout(layouts)(module)


def build(module: tvm.IRModule, fuse: bool) -> relax.VirtualMachine:
    target = tvm.target.Target("llvm")
    pipeline = relax.get_default_pipeline(target) if fuse else "default"
    return relax.VirtualMachine(tvm.compile(module, target, relax_pipeline=pipeline), tvm.cpu())


def infer(
    machine: relax.VirtualMachine, feeds: dict[str, Array], outputs: list[str]
) -> list[Array]:
    results = machine["main"](*(tvm.runtime.tensor(array) for array in feeds.values()))
    return [np.array(result.numpy()) for result in (results if len(outputs) > 1 else [results])]


def declines(error: Exception, stage: str) -> bool:
    # ONNX asks for an output padding below the "stride/dilation". Relax takes the stride.
    return "expects the output padding less than the strides" in str(error)
