"""Checks a graph that was lowered for Vulkan against what that delegate's runtime needs."""

from __future__ import annotations

from typing import Any

from executorch.backends.vulkan.serialization import vulkan_graph_serialize as serialize
from executorch.exir import EdgeProgramManager
from executorch.exir.lowered_backend_module import get_lowered_submodules

from convfuzz.frameworks.programs.executorch import BrokenContract


def would_abort(rule: str, file: str) -> BrokenContract:
    """The files are in backends/vulkan/runtime."""
    return BrokenContract(f"{rule} ({file}), as of v1.4")


def check_convolution(values: list[Any]) -> None:
    x, weight, _bias, stride, padding, dilation, transposed, _extra, groups = values
    depthwise = weight.dims[:2] == [groups.int_val, 1]
    pointwise = set(weight.dims[2:]) == {1} and not transposed.bool_val
    packed_1d = len(x.dims) == 3 and x.memory_layout.name == "TENSOR_HEIGHT_PACKED"
    if packed_1d and pointwise and groups.int_val > 1:
        raise would_abort("a pointwise conv1d must have one group", "Conv1dPW.cpp")
    if len(x.dims) != 4:
        return
    lists = {"stride": stride, "padding": padding, "dilation": dilation}
    if pointwise and not depthwise:
        del lists["dilation"]
    for name, value in lists.items():
        if len(value.items) != 2:
            raise would_abort(f"a conv2d's {name} must have two elements", "KernelUtils.cpp")
    if transposed.bool_val and max(dilation.items) > 1:
        raise would_abort("a transposed conv2d must not be dilated", "Convolution.cpp")


def checked(edge: EdgeProgramManager) -> EdgeProgramManager:
    for _, delegate, _ in get_lowered_submodules(edge.exported_program().graph_module):
        flatbuffer = serialize.extract_vk_flatbuffer(delegate.processed_bytes)
        graph = serialize.flatbuffer_to_vk_graph(flatbuffer)
        for op in graph.chain:
            if op.name.endswith(("aten.convolution.default", "conv_with_clamp.default")):
                check_convolution([graph.values[index].value for index in op.args[:9]])
    return edge
