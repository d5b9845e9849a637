"""A model's operators in ONNX's terms, and the values that one run gave them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from convfuzz.tensor import Array


class Value(NamedTuple):
    dtype: str  # As numpy names it.
    shape: tuple[int, ...]
    array: Array | None = None  # None if only its shape is known.

    @classmethod
    def of(cls, array: Array) -> Value:
        return cls(array.dtype.name, array.shape, array)


@dataclass(eq=False)
class Node:
    op: str  # With its domain in front, unless that is ONNX's own.
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    name: str = ""

    def input(self, index: int) -> str:
        """Empty if it is left out."""
        return self.inputs[index] if index < len(self.inputs) else ""

    @property
    def convolves(self) -> bool:
        return "conv" in self.op.lower().replace("convert", "")


class Graph:
    """`outer` is the graph around it, whose names it may use."""

    def __init__(
        self, nodes: Iterable[Node], outputs: Iterable[str], outer: Graph | None = None
    ) -> None:
        self.nodes = list(nodes)
        self.outputs = list(outputs)
        self.outer = outer
        self.values: dict[str, Value] = {}
        self.varying: set[str] = set()  # The names that depend on the model's inputs.
        self.producers = {name: node for node in self.nodes for name in node.outputs}
        self.readers: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for name in node.inputs:
                self.readers[name].append(node)

    def producer(self, name: str, op: str) -> Node | None:
        if node := self.producers.get(name):
            return node if node.op == op else None
        return self.outer.producer(name, op) if self.outer else None

    def value(self, name: str) -> Value | None:
        if name in self.values or not self.outer:
            return self.values.get(name)
        return self.outer.value(name)

    def array(self, name: str) -> Array | None:
        value = self.value(name)
        return value.array if value else None

    def varies(self, name: str) -> bool:
        return name in self.varying or (self.outer is not None and self.outer.varies(name))
