"""Reads an ONNX file that may be truncated or hostile, and refuses it before anything runs."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, inliner

LARGEST_FILE = 2**31 - 1  # Protobuf's limit.
_MOST_NODES = 10**6
_MOST_TURNS = 10**8
_MOST_ELEMENTS = 2**34
_LARGEST_INLINED = 2**16  # Bytes. Shape inference needs the small ones.


class BadModelError(Exception):
    """Names what is wrong with a model or with an input for it."""


def subgraphs(node: Any) -> list[Any]:
    return [g for a in node.attribute for g in ([a.g] if a.HasField("g") else a.graphs)]


def all_graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def _all_tensors(model: Any) -> Iterator[Any]:
    for graph in all_graphs(model.graph):
        yield from graph.initializer
        yield from (a.t for node in graph.node for a in node.attribute if a.HasField("t"))


def load(path: Path) -> tuple[Any, int]:
    """The model with its functions inlined, and its size. Large external data stays outside."""
    if not path.is_file():
        raise BadModelError("there is no such file")
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise BadModelError("it is over 2 GiB; save its weights as external data")
    content = path.read_bytes()
    if content.startswith(b"version https://git-lfs"):
        raise BadModelError("it is a Git LFS pointer; run `git lfs pull`")
    try:
        model = onnx.load_from_string(content)
    except DecodeError:
        raise BadModelError("it is not an ONNX model, or is cut short") from None
    if not model.graph.node or not model.graph.output or not model.opset_import:
        raise BadModelError("it lacks a graph or an opset, so it is no model, or is cut short")
    if model.functions:
        _require_few_nodes(model)
        model = inliner.inline_local_functions(model)
    for tensor in _all_tensors(model):
        size += _check_tensor(tensor, path.parent)
    return model, size


def _require_few_nodes(model: Any) -> None:
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def count(body: Any) -> int:
        nodes = (node for graph in all_graphs(body) for node in graph.node)
        return sum(called((node.domain, node.op_type, node.overload)) for node in nodes)

    @functools.cache
    def called(key: tuple[str, str, str]) -> int:
        return count(functions[key]) if key in functions else 1

    try:
        total = count(model.graph)
    except RecursionError:
        raise BadModelError("its functions call each other without end") from None
    if total > _MOST_NODES:
        raise BadModelError(f"its functions expand to over {_MOST_NODES:,} nodes")


def _check_tensor(tensor: Any, folder: Path) -> int:
    """Returns how many bytes it has outside the file."""
    elements = math.prod(tensor.dims)
    info = external_data_helper.uses_external_data(tensor) and {
        entry.key: entry.value for entry in tensor.external_data
    }
    size = tensor.ByteSize()
    if info is not False:
        file = folder / info.get("location", "")
        if not file.resolve().is_relative_to(folder.resolve()) or not file.is_file():
            raise BadModelError(
                f"the data of {tensor.name!r} is in {info.get('location')!r}, "
                "which is not a plain file inside the model's folder"
            )
        left = file.stat().st_size - int(info.get("offset", 0))
        if not 0 <= (size := int(info.get("length", left))) <= left:
            raise BadModelError(f"{file.name} is cut short, inside {tensor.name!r}")
    # No type has under two bits.
    if min(tensor.dims, default=0) < 0 or elements > 4 * size:
        raise BadModelError(f"{tensor.name!r} has the shape {list(tensor.dims)}, but not its data")
    if info is not False and size <= _LARGEST_INLINED:
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
    return 0 if info is False else size


def require_feasible(model: Any) -> None:
    """Call it once shapes are inferred."""
    for graph in all_graphs(model.graph):
        for value in (*graph.value_info, *graph.output):
            sizes = [dim.dim_value or 1 for dim in value.type.tensor_type.shape.dim]
            if math.prod(sizes) > _MOST_ELEMENTS:
                raise BadModelError(f"{value.name!r} has the shape {sizes}, over 2^34 elements")
        counts = {tensor.name: tensor for tensor in graph.initializer if not tensor.dims}
        for node in graph.node:
            if node.op_type != "Loop" or any(node.input[1:2]):
                continue
            count = counts.get(node.input[0]) if any(node.input[:1]) else False
            if count is False or (count and onnx.numpy_helper.to_array(count) > _MOST_TURNS):
                raise BadModelError(f"the loop {node.name!r} has no condition, and never ends")
