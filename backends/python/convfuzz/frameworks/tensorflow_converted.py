"""Reads what TensorFlow's converter made of a convolution: its operator, and where it rounds."""

from __future__ import annotations

from typing import Any

import numpy as np

from convfuzz.backend import Grid, Path, Quantization, Refusal, StepGrids
from convfuzz.problem import Problem

_PRODUCTS = ("CONV", "FULLY_CONNECTED")


class Converted:
    def __init__(self, interpreter: Any) -> None:
        self._nodes = interpreter._get_ops_details()
        self._tensors = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
        products = (n for n in self._nodes if any(word in n["op_name"] for word in _PRODUCTS))
        self._conv = next(products, None)

    def path(self) -> Path:
        if self._conv is None:
            return Path("litert:elementwise", "litert:elementwise")
        # A delegate lists the constants of the nodes that it took among its inputs.
        taken = {i for node in self._nodes if node["op_name"] == "DELEGATE" for i in node["inputs"]}
        kernels = "xnnpack" if self._conv["inputs"][1] in taken else "optimized"
        name = f"litert:{kernels}:{self._conv['op_name']}"
        return Path(name, name)

    def grids(self, problem: Problem) -> Quantization | None:
        """Of a convolution with at most one clamp after it. None if it was left in floats."""
        if self._conv is None:
            raise Refusal("inexpressible", "the converter left no convolution to read", "lower")
        inputs = self._conv["inputs"]
        source = inputs[2 if "TRANSPOSE" in self._conv["op_name"] else 0]
        x, weight, y = map(self._grid, (source, inputs[1], self._conv["outputs"][0]))
        nodes = [node for node in self._nodes if node["op_name"] != "DELEGATE"]
        place = next(index for index, node in enumerate(nodes) if node is self._conv)
        before, after = (
            [(node["op_name"], g) for node in part if (g := self._grid(node["outputs"][0]))]
            for part in (nodes[:place], nodes[place + 1 :])
        )
        if not (x or weight or y or before or after):
            return None
        # An operator that keeps its input's grid only moves or clamps codes.
        moved = [(name, grid) for name, grid in after if grid != y]
        is_clamp = problem.then and all(name.startswith("RELU") for name, _ in moved[:1])
        has_one_more = is_clamp and all(grid == moved[0][1] for _, grid in moved)
        is_added = any(name == "ADD" for name, _ in after)
        if (
            not y
            or any(grid != x for _, grid in before)
            or is_added
            or (moved and not has_one_more)
        ):
            raise Refusal("inexpressible", "the converter rounds within the convolution", "lower")
        steps = [StepGrids(y if moved else None) for _ in problem.then]
        return Quantization(x, weight, moved[0][1] if moved else y, steps)

    def _grid(self, index: int) -> Grid | None:
        tensor = self._tensors[index]
        if tensor["dtype"] != np.int8:
            return None
        grid = tensor["quantization_parameters"]
        return Grid(grid["scales"].tolist(), int(grid["zero_points"][0]), -128, 127)
