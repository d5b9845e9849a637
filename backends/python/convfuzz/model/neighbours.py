"""The operators around a convolution that a backend may fuse into it, as a case's ops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from convfuzz.frames import Json
from convfuzz.model.graph import Graph, Node, Value
from convfuzz.problem import BATCH_NORM_EPSILON

_MOST_STEPS = 8
_PLAIN = {"Relu": "relu", "HardSwish": "hardswish", "Sigmoid": "sigmoid"}
_ACTIVATIONS = (*_PLAIN, "Clip", "LeakyRelu")
_FUSED = (*_ACTIVATIONS, "Add", "BatchNormalization")
_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


class Step(NamedTuple):
    spelled: Json
    output: str
    operands: Sequence[Value] = ()


class _Link(NamedTuple):
    value: str
    node: Node
    is_shared: bool  # Something else reads the value too.


def _chain(graph: Graph, conv: Node) -> Iterator[_Link]:
    value = conv.outputs[0]
    for _ in range(_MOST_STEPS // 2):
        readers = graph.readers[value]
        is_shared = len(readers) + graph.outputs.count(value) > 1
        fused = [node for node in readers if node.op in (_ACTIVATIONS if is_shared else _FUSED)]
        if not fused or (fused[0].op != "Add" and fused[0].inputs[0] != value):
            return
        yield _Link(value, fused[0], is_shared)
        value = fused[0].outputs[0]


def names_needed(graph: Graph, conv: Node) -> set[str]:
    links = list(_chain(graph, conv))
    names = {name for link in links for name in link.node.inputs if name != link.value}
    # The value itself, to tell a residual from a broadcast.
    names.update(link.value for link in links if link.node.op == "Add")
    for node in (conv, *(link.node for link in links)):
        for reader in graph.readers[node.outputs[0]]:
            names.update(reader.inputs[1:] if reader.op == "QuantizeLinear" else ())
    return names


def steps_after(graph: Graph, conv: Node, channels: int) -> list[Step]:
    steps: list[Step] = []
    for link in _chain(graph, conv):
        if not (step := _step(graph, link, channels)):
            break
        if link.is_shared:
            steps.append(Step({"op": "second_consumer"}, link.value))
        steps.append(step)
    return steps


def clamps_after(graph: Graph, conv: Node) -> list[Step]:
    """Anything else after a quantized convolution works on values with a scale of their own."""
    steps: list[Step] = []
    for link in _chain(graph, conv):
        step = _step(graph, link, 0) if link.node.op in ("Relu", "Clip") else None
        if not step or link.is_shared:
            break
        steps.append(step)
    return steps


def _step(graph: Graph, link: _Link, channels: int) -> Step | None:
    node, output = link.node, link.node.outputs[0]
    if node.op in _PLAIN:
        return Step({"op": _PLAIN[node.op]}, output)
    if node.op == "LeakyRelu":
        slope = node.attributes.get("alpha", 0.01)
        return Step({"op": "leaky_relu", "slope": slope}, output) if 2**-10 <= slope <= 1 else None
    if node.op == "Clip":
        return _clamp(graph, node)
    return _add(graph, link, channels) if node.op == "Add" else _batch_norm(graph, node, channels)


def _clamp(graph: Graph, node: Node) -> Step | None:
    bounds = []
    for index, (key, default) in enumerate((("min", -np.inf), ("max", np.inf)), 1):
        name = node.input(index)
        bound = graph.array(name) if name else np.array(node.attributes.get(key, default))
        if bound is None or bound.size != 1 or graph.varies(name):
            return None
        bounds.append(float(bound.item()))
    low, high = bounds
    if low == 0 and high in (6, np.inf):
        return Step({"op": "relu6" if high == 6 else "relu"}, node.outputs[0])
    spelled = {"op": "clamp", "min": low, "max": high}
    return Step(spelled, node.outputs[0]) if -(2**14) < low < high < 2**14 else None


def _add(graph: Graph, link: _Link, channels: int) -> Step | None:
    name = link.node.inputs[link.node.inputs[0] == link.value]
    own, addend, output = graph.value(link.value), graph.value(name), link.node.outputs[0]
    if not own or not addend or addend.dtype != own.dtype:
        return None
    if graph.varies(name) and addend.shape == own.shape:
        return Step({"op": "residual_add"}, output, [addend] if addend.array is not None else [])
    shape = (1,) * (len(own.shape) - len(addend.shape)) + addend.shape
    if addend.array is None or shape != (1, channels, *[1] * (len(own.shape) - 2)):
        return None
    return Step(
        {"op": "channel_add"}, output, [Value(own.dtype, (channels,), addend.array.ravel())]
    )


def _batch_norm(graph: Graph, node: Node, channels: int) -> Step | None:
    arrays = [graph.array(node.input(index)) for index in range(1, 5)]
    known = [a.astype(np.float64) for a in arrays if a is not None and a.shape == (channels,)]
    if len(known) < 4 or node.attributes.get("training_mode"):
        return None
    gamma, beta, mean, variance = known
    # A case has one epsilon, so gamma makes up for the model's.
    epsilon = node.attributes.get("epsilon", 1e-5)
    gamma = gamma * np.sqrt((variance + BATCH_NORM_EPSILON) / (variance + epsilon))
    operands = [Value.of(array.astype(np.float32)) for array in (gamma, beta, mean, variance)]
    return Step({"op": "batch_norm"}, node.outputs[0], operands)


def pad_before(graph: Graph, conv: Node) -> tuple[str, Json] | None:
    """The value that is padded, and the op."""
    node = graph.producer(conv.input(0), "Pad")
    if not node or not (x := graph.value(node.input(0))):
        return None
    given = graph.array(node.input(1)) if node.input(1) else node.attributes.get("pads")
    fill = graph.array(node.input(2)) if node.input(2) else node.attributes.get("value", 0)
    axes = graph.array(node.input(3)) if node.input(3) else np.arange(len(x.shape))
    mode = _PAD_MODES.get(node.attributes.get("mode", "constant"))
    if given is None or fill is None or axes is None or np.any(fill) or not mode:
        return None
    amounts = np.zeros((len(x.shape), 2), np.int64)
    amounts[axes] = np.reshape(given, (2, -1)).T
    if amounts[:2].any() or amounts.min() < 0 or not amounts.any():
        return None
    return node.input(0), {"op": "pad", "mode": mode, "padding": amounts[2:].tolist()}
