"""Reads where a graph from `convert_pt2e` rounds, by walking back from its outputs."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from torch.fx import GraphModule, Node

from convfuzz.backend import Grid, Quantization, Refusal, StepGrids
from convfuzz.frameworks.grids import unfold
from convfuzz.problem import Problem

# A word in the name of the operator that each step is traced as.
_TRACED_AS = {
    "relu": ("relu",),
    "relu6": ("hardtanh", "relu6"),
    "clamp": ("hardtanh",),
    "leaky_relu": ("leaky_relu",),
    "hardswish": ("hardswish",),
    "sigmoid": ("sigmoid",),
    "channel_add": ("add",),
    "residual_add": ("add",),
    "batch_norm": ("batch_norm",),
    "conv": ("conv",),
}


def read_grids(graph: GraphModule, outputs: Sequence[Node], problem: Problem) -> Quantization:
    """`outputs` are the problem's own: its result, then each second consumer's value."""
    reader = _Reader(graph)
    grids = Quantization(steps=[StepGrids() for _ in problem.then])
    consumers = list(outputs[1:])
    node, grids.output = reader.source(outputs[0])
    folded = []
    for step, at_step in reversed(list(zip(problem.then, grids.steps))):
        if step.op == "second_consumer":
            at_step.input = reader.source(consumers.pop())[1]
            continue
        if step.op == "batch_norm" and "batch_norm" not in str(node.target):
            folded.append(step)
            continue
        _expect(node, _TRACED_AS[step.op])
        if step.op in ("conv", "channel_add", "residual_add"):
            at_step.operand = reader.source(node.args[1])[1]
        while folded and at_step.operand:
            at_step.operand = unfold(at_step.operand, folded.pop())
        folded.clear()
        node, at_step.input = reader.source(node.args[0])
    _expect(node, ("conv",))
    grids.weight = reader.source(node.args[1])[1]
    while folded and grids.weight:
        grids.weight = unfold(grids.weight, folded.pop())
    node, grids.input = reader.source(node.args[0])
    # A pad only copies, so a rounding before it and one after it are the same.
    while node.args and isinstance(node.args[0], Node):
        node, earlier = reader.source(node.args[0])
        grids.input = _only(grids.input, earlier)
    return grids


def _expect(node: Node, words: Sequence[str]) -> None:
    if not any(word in str(node.target) for word in words):
        raise LookupError(f"the quantized graph has {node.target} in place of a {words[0]}")


def _only(first: Grid | None, second: Grid | None) -> Grid | None:
    if first and second and first != second:
        raise Refusal("inexpressible", "the quantizer rounds one value to two grids", "quantize")
    return first or second


class _Reader:
    def __init__(self, graph: GraphModule) -> None:
        self._graph = graph

    def source(self, node: Any) -> tuple[Any, Grid | None]:
        """The operator that computes a value, and the static grid that the value passes through."""
        grid = None
        while "quantized_decomposed" in (name := str(node.target)) or "getitem" in name:
            # A dynamic quantization's scale is computed from the input.
            if "dequantize" in name and getattr(node.args[1], "op", "get_attr") == "get_attr":
                grid = _only(grid, self._grid(node))
            node = node.args[0]
        return node, grid

    def _grid(self, dequantize: Any) -> Grid:
        scales, zero_points = (self._values(argument) for argument in dequantize.args[1:3])
        if len(set(zero_points)) > 1:
            raise Refusal("inexpressible", "the channels have different zero points", "quantize")
        low, high = (
            dequantize.args[4:6]
            if "per_channel" in str(dequantize.target)
            else dequantize.args[3:5]
        )
        return Grid(scales, zero_points[0], low, high)

    def _values(self, argument: Any) -> list[Any]:
        if argument is None:
            return [0]
        if not isinstance(argument, Node):
            return [argument]
        return list(operator.attrgetter(str(argument.target))(self._graph).flatten().tolist())
