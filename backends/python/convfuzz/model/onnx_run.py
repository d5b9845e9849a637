"""Runs any part of an ONNX graph on ONNX Runtime, exactly as it is written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import external_data_helper, helper, numpy_helper

from convfuzz.model.onnx_file import subgraphs
from convfuzz.tensor import Array

OWN_DOMAIN = ("", "ai.onnx")
# For each integer product, its inputs with the activation's zero point, the weights, and theirs.
_PRODUCTS = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), (2, 3, 5)),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), (2, 1, 3)),
}


def names_read(node: Any) -> list[str]:
    """Its inputs, and all that its subgraphs take from outside."""
    return [*node.input, *(name for graph in subgraphs(node) for name in free_names(graph))]


def free_names(graph: Any) -> list[str]:
    own = {value.name for value in (*graph.input, *graph.initializer)}
    own.update(name for node in graph.node for name in node.output)
    read = {name for node in graph.node for name in names_read(node)}
    return sorted(read.union(value.name for value in graph.output) - own - {""})


class Runner:
    def __init__(self, model: Any, folder: Path) -> None:
        self._model, self._folder = model, folder
        own = (one.version for one in model.opset_import if one.domain in OWN_DOMAIN)
        self.opset = max(own, default=0)

    def array(self, tensor: Any) -> Array:
        if external_data_helper.uses_external_data(tensor):
            tensor, outside = onnx.TensorProto(), tensor
            tensor.CopyFrom(outside)  # Reading it would put the data in the model.
        return np.asarray(numpy_helper.to_array(tensor, str(self._folder)))

    def session(self, graph: Any, feeds: Mapping[str, Array], outputs: list[str]) -> Any:
        """For the nodes that `outputs` need. It takes all of `feeds`."""
        model = onnx.ModelProto(ir_version=max(self._model.ir_version, 4))
        model.opset_import.extend(self._model.opset_import)
        part, needed = model.graph, _ancestry(graph, outputs)
        part.name = "part"
        part.node.extend(node for node in graph.node if needed.intersection(node.output))
        part.initializer.extend(t for t in graph.initializer if t.name in needed)
        part.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        for name, array in feeds.items():
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            part.input.append(helper.make_tensor_value_info(name, element, array.shape))
        self._avoid_saturation(part)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4  # Its errors are raised too.
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._folder.resolve())
        )
        try:
            return _open(model, options)
        except Exception as error:
            # ONNX publishes an opset before ONNX Runtime takes it, and changes few operators.
            if not (newest := re.search(r"domain ai\.onnx is till opset (\d+)", str(error))):
                raise
            for one in model.opset_import:
                one.version = int(newest[1]) if one.domain in OWN_DOMAIN else one.version
            return _open(model, options)

    def _avoid_saturation(self, graph: Any) -> None:
        """Makes signed weights unsigned where the activations are, since those sums are exact."""
        signed = {t.name: t for t in graph.initializer if t.data_type == onnx.TensorProto.INT8}
        for index, node in enumerate(graph.node):
            own_point, *places = _PRODUCTS.get(node.op_type, (0, len(node.input)))
            if max(places) >= len(node.input) or node.input[own_point] in signed:
                continue
            for place in places if all(node.input[p] in signed for p in places) else ():
                shifted = self.array(signed[node.input[place]]).view(np.uint8) ^ np.uint8(128)
                node.input[place] += f"/unsigned{index}"
                graph.initializer.append(numpy_helper.from_array(shifted, node.input[place]))


def _open(model: Any, options: Any) -> Any:
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )


def _ancestry(graph: Any, outputs: Iterable[str]) -> set[str]:
    producers = {name: node for node in graph.node for name in node.output}
    needed, waiting = set(), list(outputs)
    while waiting:
        if (name := waiting.pop()) and name not in needed:
            needed.add(name)
            waiting += names_read(producers[name]) if name in producers else []
    return needed


def complaint(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rpartition(" : ")[2][:300]
