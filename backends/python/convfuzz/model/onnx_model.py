"""A user's ONNX model, from reading it to judging a backend's run of all of it."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from convfuzz.frames import Json
from convfuzz.model import layer, onnx_file
from convfuzz.model.folder import write_layers
from convfuzz.model.onnx_capture import Scope
from convfuzz.model.onnx_file import BadModelError
from convfuzz.model.onnx_inputs import choose_inputs
from convfuzz.model.onnx_run import Runner, complaint
from convfuzz.model.onnx_whole import Reference

# A run gets a second for so many bytes of weights, and for so many of inputs.
_WEIGHTS_A_SECOND = 2e6
_INPUTS_A_SECOND = 1e5


class OnnxModel:
    def __init__(self, path: Path, inputs: list[str], dims: list[str]) -> None:
        self._path = path
        self._notes: list[str] = []
        model, self._size = onnx_file.load(path)
        self._feeds = choose_inputs(model.graph, inputs, dims, self._notes)
        Scope(model.graph)  # Refuses a broken graph before ONNX's own code sees it.
        self._model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        onnx_file.require_feasible(self._model)
        self._scope = Scope(self._model.graph)
        if not any(self._scope.convolutions()):
            raise BadModelError("it has no convolution")
        self._runner = Runner(self._model, path.parent)
        self._layers: list[tuple[Any, layer.Layer]] = []
        self._reference: Reference | str | None = "unoptimized, ONNX Runtime died"
        fed = sum(array.nbytes for array in self._feeds.values())
        self.seconds = self._size / _WEIGHTS_A_SECOND + fed / _INPUTS_A_SECOND

    def cut(self, folder: Path, death: str | None) -> None:
        """`death` is how an earlier attempt at the capture ended."""
        failures = [death] if death else []
        failures += self._scope.capture(self._runner, self._feeds, not death)
        if failures:
            self._notes.append(
                f"what enters some layers could not be captured, so it is seeded: {failures[0]}"
            )
        self._layers = [(s.proto, layer.cut(s.graph, n)) for s, n in self._scope.convolutions()]
        write_layers(folder, self._path.name, (own for _, own in self._layers), self._notes)
        for scope, _ in self._scope.convolutions():
            scope.graph.values.clear()
        self._reference = f"unoptimized, {death}" if death else None

    def request(self) -> tuple[Json, bytes]:
        """The protocol's `model` request, with no payload if the model is too large for one."""
        if self._size > onnx_file.LARGEST_FILE:
            return {}, b""
        model = onnx.load(self._path, format="protobuf").SerializeToString()
        np.savez(arrays := io.BytesIO(), *self._feeds.values())
        header = {"request": "model", "model_size": len(model), "inputs": list(self._feeds)}
        return {**header, "outputs": self._scope.graph.outputs}, model + arrays.getvalue()

    def compare(self, archive: bytes, errors: dict[str, float]) -> tuple[str, str]:
        outputs = list(np.load(io.BytesIO(archive)).values())
        try:
            if self._reference is None:
                cases = [pair for pair in self._layers if not pair[1].unchecked]
                self._reference = Reference(self._runner, self._model.graph, self._feeds, cases)
            if isinstance(self._reference, Reference):
                return self._reference.compare(outputs, errors)
        except Exception as error:
            if not type(error).__module__.startswith("onnxruntime"):
                raise
            self._reference = f"it ran, but ONNX Runtime cannot run it: {complaint(error)}"
        return "not_compared", self._reference
