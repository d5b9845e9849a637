"""Finds an ONNX model's convolutions, in its subgraphs too, and captures what enters each."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import AttributeProto, helper

from convfuzz.model import layer
from convfuzz.model.graph import Graph, Node, Value
from convfuzz.model.onnx_file import BadModelError, subgraphs
from convfuzz.model.onnx_run import OWN_DOMAIN, Runner, complaint, free_names, names_read
from convfuzz.tensor import Array

_PLAIN = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.STRING)


def _node(proto: Any) -> Node:
    attributes = {}
    for attribute in (a for a in proto.attribute if a.type in _PLAIN):
        value = helper.get_attribute_value(attribute)
        attributes[attribute.name] = (
            value.decode(errors="replace") if type(value) is bytes else value
        )
    if not proto.output:
        raise BadModelError(f"its {proto.op_type} {proto.name!r} has no output")
    op = proto.op_type if proto.domain in OWN_DOMAIN else f"{proto.domain}.{proto.op_type}"
    return Node(op, names_read(proto), list(proto.output), attributes, proto.name)


class Scope:
    """One graph of the model."""

    def __init__(self, proto: Any, outer: Graph | None = None) -> None:
        self.proto = proto
        self.graph = graph = Graph(map(_node, proto.node), (v.name for v in proto.output), outer)
        constants = {tensor.name for tensor in proto.initializer}
        graph.varying = {value.name for value in proto.input} - constants
        if not outer and (missing := free_names(proto)):
            raise BadModelError(f"it reads {missing[0]!r}, which nothing in it gives")
        sources = {
            node: [
                graph.producers[name] for name in node.inputs if name and name in graph.producers
            ]
            for node in graph.nodes
        }
        try:
            for node in graphlib.TopologicalSorter(sources).static_order():
                if any(map(graph.varies, node.inputs)):
                    graph.varying.update(node.outputs)
        except graphlib.CycleError:
            raise BadModelError("its nodes form a cycle") from None
        self._inner = {
            node: [Scope(inner, graph) for inner in subgraphs(own)]
            for node, own in zip(graph.nodes, proto.node)
        }

    def convolutions(self) -> Iterator[tuple[Scope, Node]]:
        for node, inner in self._inner.items():
            if node.convolves:
                yield self, node
            for scope in inner:
                yield from scope.convolutions()

    def _names_needed(self) -> set[str]:
        names: set[str] = set()
        for node, inner in self._inner.items():
            names.update(layer.names_needed(self.graph, node) if node.convolves else ())
            for scope in inner:
                if needed := scope._names_needed():
                    names.update(needed, node.inputs)
        return names - {""}

    def capture(self, runner: Runner, feeds: dict[str, Array] | None, runs: bool) -> list[str]:
        """Gives the graph its values, or their shapes. Returns why any run failed.

        With no `feeds`, only constants are computed. Unless it `runs`, nothing is.
        """
        graph, needed, failures = self.graph, self._names_needed(), []
        for info in (*self.proto.input, *self.proto.value_info, *self.proto.output):
            tensor = info.type.tensor_type
            shape = tuple(dim.dim_value for dim in tensor.shape.dim)
            if tensor.elem_type and tensor.HasField("shape") and min(shape, default=1) > 0:
                dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
                graph.values[info.name] = Value(dtype.name, shape)
        stored = {tensor.name: tensor for tensor in self.proto.initializer}
        for node in self.proto.node:
            if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
                stored[node.output[0]] = node.attribute[0].t
        graph.values.update({n: Value.of(runner.array(stored[n])) for n in needed & stored.keys()})
        graph.values.update({name: Value.of(array) for name, array in (feeds or {}).items()})
        computed = sorted((needed & graph.producers.keys()) - stored.keys())
        if runs and feeds is not None:
            try:
                self._compute(runner, feeds, computed)
            except Exception as error:  # ONNX Runtime's errors have no other base.
                failures.append(complaint(error))
        if runs and (failures or feeds is None):
            with suppress(Exception):
                self._compute(runner, {}, [name for name in computed if not graph.varies(name)])
        for node, inner in self._inner.items():
            for scope in (scope for scope in inner if any(scope.convolutions())):
                failures += scope.capture(runner, self._feeds_of(node, scope.proto), runs)
        return failures

    def _compute(self, runner: Runner, feeds: dict[str, Array], names: list[str]) -> None:
        arrays = runner.session(self.proto, feeds, names).run(names, feeds) if names else []
        for name, array in zip(names, arrays):
            if isinstance(array, np.ndarray):
                self.graph.values[name] = Value.of(array)

    def _feeds_of(self, node: Node, body: Any) -> dict[str, Array] | None:
        """For either branch of an If, and for the first turn of a loop."""
        formal = [value.name for value in body.input]
        actual = [self.graph.array(name) for name in node.inputs[: len(formal)]]
        if node.op == "Loop":
            actual[:2] = np.array(0, np.int64), np.array(True)
        if node.op == "Scan":
            count = node.attributes.get("num_scan_inputs", 0)
            axes = node.attributes.get("scan_input_axes") or [0] * count
            for index, axis in enumerate(axes, len(actual) - count):
                whole = actual[index]
                actual[index] = None if whole is None else np.asarray(whole.take(0, axis))
        feeds = {name: self.graph.array(name) for name in free_names(body)}
        feeds.update(zip(formal, actual))
        known = {name: array for name, array in feeds.items() if array is not None}
        return known if len(known) == len(feeds) else None
