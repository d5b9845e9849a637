"""Runs a model on ONNX Runtime."""

from __future__ import annotations

import os
import re

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

from convfuzz.tensor import Array


def session_options(level: str, threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads = threads
    return options


def open_session(
    model: bytes, options: onnxruntime.SessionOptions, provider: str
) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(model, options, [provider], enable_fallback=False)


def infer(
    session: onnxruntime.InferenceSession, feeds: dict[str, Array], outputs: list[str]
) -> list[Array]:
    return list(session.run(outputs, feeds))


def is_documented(error: Exception, model: bytes) -> bool:
    # ONNX asks for an output padding below the "stride/dilation". ONNX Runtime takes that to mean
    # the stride, and says so: github.com/microsoft/onnxruntime/pull/29446.
    sizes = re.search(r"output_padding \((\d+)\) may be too large for stride \((\d+)\)", str(error))
    if sizes:
        return int(sizes[1]) >= int(sizes[2])
    # Its kernels' types are documented. But an operator that it brought in itself must run.
    missing = re.search(r"Could not find an implementation for (\w+)", str(error))
    return missing is not None and missing[1].encode() in model
