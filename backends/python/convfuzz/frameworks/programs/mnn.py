"""Runs a graph of MNN's expressions, or an ONNX model that its converter has translated."""

from __future__ import annotations

import pathlib
import tempfile
from types import SimpleNamespace
from typing import Any

import numpy as np
from MNN import expr, nn

from convfuzz.program.flags import MAY_BE_DEGENERATE, MUST_INSPECT
from convfuzz.tensor import Array


def convert(model: bytes) -> tempfile.TemporaryDirectory[str]:
    """Returns the folder that holds `model.mnn`."""
    import _tools  # What `mnnconvert` calls. That command also reports its use over the network.

    folder = tempfile.TemporaryDirectory()
    source, target = (pathlib.Path(folder.name, name) for name in ("model.onnx", "model.mnn"))
    source.write_bytes(model)
    files = ["--modelFile", str(source), "--MNNModel", str(target)]
    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", *files])
    if MUST_INSPECT and not target.exists():
        raise RuntimeError("the converter wrote no model")
    return folder


def load_module(folder: tempfile.TemporaryDirectory[str], winograd: bool, threads: int) -> Any:
    runtime = nn.create_runtime_manager(({"backend": "CPU", "numThread": threads},))
    if not winograd:
        runtime.set_hint(3, 0)  # WINOGRAD_MEMORY_LEVEL
    return nn.load_module_from_file(f"{folder.name}/model.mnn", [], [], runtime_manager=runtime)


def infer(module: Any, feeds: dict[str, Array], outputs: list[str]) -> list[Any]:
    info = module.get_info()
    results = module.forward([constant(feeds[name]) for name in info["inputNames"]])
    if MUST_INSPECT and len(results) != len(outputs):
        raise RuntimeError("forward returned no outputs")
    return [read(results[info["outputNames"].index(name)]) for name in outputs]


def constant(array: Array) -> Any:
    return expr.const(np.ascontiguousarray(array), array.shape, expr.NCHW, expr.float)


def evaluate(graph: tuple[list[Any], list[Any]], *arrays: Array) -> list[Any]:
    placeholders, results = graph
    for placeholder, array in zip(placeholders, arrays):
        placeholder.resize(array.shape)
        if not MAY_BE_DEGENERATE or array.size:
            placeholder.write(np.ascontiguousarray(array))
    return [read(result) for result in results]


def checked(result: Any) -> Any:
    """To use a variable with no shape leaves an exception pending, for some later call to raise."""
    if MUST_INSPECT and not result.valid:
        raise RuntimeError("an output has no shape")
    return result


def read(result: Any) -> Array | SimpleNamespace:
    checked(result)
    if MAY_BE_DEGENERATE and min(result.shape, default=0) < 0:
        return SimpleNamespace(shape=tuple(result.shape), dtype="float32")
    if MAY_BE_DEGENERATE and 0 in result.shape:
        return np.empty(result.shape, np.float32)
    planar = expr.convert(result, expr.NCHW)  # It owns the memory that `read` gives a view of.
    if not MAY_BE_DEGENERATE:
        return np.array(planar.read())
    try:
        return np.array(planar.read())
    except SystemError as error:  # MNN reports a graph that it cannot run as a pending TypeError.
        raise RuntimeError(str(error.__cause__)) from None
