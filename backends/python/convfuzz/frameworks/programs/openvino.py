"""Runs an ONNX model on OpenVINO."""

from __future__ import annotations

import re

import openvino

from convfuzz.tensor import Array


def compile_request(model: bytes, device: str, config: dict[str, object]) -> openvino.InferRequest:
    # By default a device may compute in less precision than the model's.
    core, config = openvino.Core(), {"INFERENCE_PRECISION_HINT": "f32", **config}
    return core.compile_model(core.read_model(model), device, config).create_infer_request()


def infer(
    request: openvino.InferRequest, feeds: dict[str, Array], outputs: list[str]
) -> list[Array]:
    results = request.infer(list(feeds.values()))
    return [results[name] for name in outputs]


def declines(error: Exception, stage: str) -> bool:
    # The nodes after one that is declined fail too. Each one's cause is its last line.
    nodes = str(error).partition("\nSummary:")[0].split("\n-- ")
    causes = [node.strip().rpartition("\n")[2] for node in nodes]
    # The specification of Pad-12 wants a reflected padding below the size on every axis, which
    # rules out an empty batch.
    refusals = "Unsupported padding mode|REFLECT padding mode requires that"
    return stage == "load" and any(re.search(refusals, cause) for cause in causes)
