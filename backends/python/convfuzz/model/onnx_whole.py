"""Holds a backend's outputs for the whole model against the unoptimized model's.

How far they may lie apart is measured: the unoptimized model runs again with noise on each
convolution's result, as large as that layer's own error on the backend.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from convfuzz.model.layer import Layer
from convfuzz.model.onnx_run import Runner
from convfuzz.tensor import Array

_FAR_MORE = 10
_UNKNOWN = _FAR_MORE  # Ranks an output that cannot be compared below any that differs.
_DRAWS = 3
# The least noise, which stands for the rounding of all the other operators: relative to each
# value, and in steps for codes.
_RELATIVE = {"float16": 2**-8, "bfloat16": 2**-5}
_RELATIVE_OTHERWISE = 2**-13
_STEPS = 0.1
_GAIN = "convfuzz/gain"
_TABLES = {kind: f"convfuzz/{kind}" for kind in ("Normal", "Uniform")}
_PERIOD = 65537


class Reference:
    def __init__(
        self, runner: Runner, graph: Any, feeds: dict[str, Array], layers: list[tuple[Any, Layer]]
    ) -> None:
        """`layers` has each with its own graph, to which this adds the noise."""
        self._names = [value.name for value in graph.output]
        self._random = np.random.default_rng(1)
        self._feeds = {**feeds, **self._draw(0)}
        self._sizes: dict[str, str] = {}  # For each layer, the input that sizes its noise.
        shared: dict[tuple[int, str], str] = {}
        for scope, layer in layers:
            # Two convolutions may end in one sum.
            size = shared.setdefault((id(scope), layer.output), f"convfuzz/noise{len(shared)}")
            if size not in self._feeds:
                self._feeds[size] = np.array(0, np.float32)
                _add_noise(scope, layer, size, runner.opset)
            self._sizes[layer.name] = size
        self._session = runner.session(graph, self._feeds, self._names)
        self._outputs = self._run({}, 0)
        self._repeats = all(_same(*pair) for pair in zip(self._outputs, self._run({}, 0)))

    def _draw(self, gain: float) -> dict[str, Array]:
        return {
            _GAIN: np.array(gain, np.float32),
            _TABLES["Normal"]: self._random.standard_normal(_PERIOD, np.float32),
            _TABLES["Uniform"]: self._random.random(_PERIOD, np.float32) * np.float32(gain > 0),
        }

    def _run(self, errors: dict[str, float], gain: float) -> list[Array]:
        feeds = {**self._feeds, **self._draw(gain)}
        for layer in errors.keys() & self._sizes.keys():
            size = self._sizes[layer]
            feeds[size] = np.array(feeds[size] + min(errors[layer], 1e30), np.float32)
        return [np.asarray(output) for output in self._session.run(self._names, feeds)]

    def compare(self, outputs: Sequence[Array], errors: dict[str, float]) -> tuple[str, str]:
        """Returns the verdict of the output that is furthest off, and its reason."""
        if not self._repeats:
            return "not_compared", "it ran, but it gives other outputs each time"

        @functools.cache
        def draws(gain: float) -> list[list[Array]]:
            return [self._run(errors, gain) for _ in range(_DRAWS)]

        def noisy(index: int, gain: float) -> list[Array]:
            return [draw[index] for draw in draws(gain)]

        judged = [
            _judge(name, own, theirs, functools.partial(noisy, index))
            for index, (name, own, theirs) in enumerate(zip(self._names, self._outputs, outputs))
            if own.dtype.kind not in "OUS"
        ]
        excess, reason = max(judged, default=(_UNKNOWN, "it has no output of numbers"))
        if excess == _UNKNOWN:
            return "not_compared", reason
        return "differs" if excess > _FAR_MORE else "agrees", reason


def _judge(
    name: str, own: Array, theirs: Array, noisy: Callable[[float], list[Array]]
) -> tuple[float, str]:
    """How many times further off an output is than noise of the usual gain, 1, takes it."""
    # A runtime may keep a vector as a matrix.
    if np.squeeze(own).shape != np.squeeze(theirs).shape:
        sway = max(abs(other.size - own.size) for other in noisy(1))
        reason = f"{name} has the shape {list(theirs.shape)}, not {list(own.shape)}"
        if abs(theirs.size - own.size) >= _FAR_MORE * sway:
            return np.inf, reason
        return _UNKNOWN, f"{reason}, as the layers' errors and rounding can make it"
    size = _distance(np.nan_to_num(own, posinf=0, neginf=0), np.zeros_like(own))
    distance = _distance(own, theirs.reshape(own.shape))
    allowed = size * _relative(own.dtype.name) * (own.dtype.kind not in "biu")
    if (distance > allowed).any():
        others = noisy(1)
        # A quantized output moves by a whole step, or not at all.
        for gain in (4, 16) if own.dtype.kind == "f" else ():
            others = noisy(gain) if all(_same(own, other) for other in others) else others
        if not (others := [other for other in others if other.shape == own.shape]):
            return _UNKNOWN, f"the shape of {name} depends on rounding"
        allowed = np.max([allowed, *(_distance(own, other) for other in others)], axis=0)
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(distance / allowed)
        off, explained = np.nan_to_num([distance, allowed] / size, posinf=np.inf)
    # The mean says more, unless only a few values are far off.
    norm = int(ratios[0] <= _FAR_MORE < ratios[1])
    return float(ratios.max()), (
        f"{name} is off by {off[norm]:.2g} of its {('mean', 'largest')[norm]} size, "
        f"where the layers' errors and rounding give {explained[norm]:.2g}"
    )


def _relative(dtype: str) -> float:
    return _RELATIVE.get(dtype, _RELATIVE_OTHERWISE)


def _same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")


def _distance(first: Array, second: Array) -> Array:
    """The root mean square of the difference, and the largest."""
    a, b = first.astype(np.float64), second.astype(np.float64)
    with np.errstate(all="ignore"):
        gaps = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b))
        gaps = np.append(np.where(np.isnan(gaps), np.inf, gaps), 0)
        return np.array([np.sqrt(np.mean(gaps**2)), gaps.max()])


def _add_noise(graph: Any, layer: Layer, size: str, opset: int) -> None:
    nodes: list[Any] = []

    def add(op: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(op, inputs, [f"{size}/{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def constant(value: float, dtype: type = np.float32) -> str:
        return add("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def random(kind: str, like: str) -> str:
        # ONNX Runtime has no kernel for the newer versions of these, and older opsets no Range.
        if opset < 11:
            return add(f"Random{kind}Like", like, seed=float(index + len(nodes) * 10**5))
        first = constant(index * 7919, np.int64)
        end = add("Add", first, add("Size", like))
        places = add("Range", first, end, constant(1, np.int64))
        values = add("Gather", _TABLES[kind], add("Mod", places, constant(_PERIOD, np.int64)))
        return add("Reshape", values, add("Shape", like))

    index, producer = next(p for p in enumerate(graph.node) if layer.output in p[1].output)
    producer.output[0] = f"{size}/clean"
    has_codes = "int" in layer.output_type
    x = add("Cast", producer.output[0], to=TensorProto.FLOAT)
    least = constant(_STEPS)
    if not has_codes or layer.output_type == "int32":
        least = add("Mul", add("Abs", x), constant(_relative(layer.output_type)))
    spread = add("Mul", add("Add", size, least), _GAIN)
    noise = add("Mul", random("Normal", x), spread)
    if has_codes:
        # Rounded at random, so that noise of under a step still moves some codes.
        noise = add("Floor", add("Add", noise, random("Uniform", x)))
    x = add("Add", x, noise)
    if has_codes:
        ends = np.iinfo(layer.output_type)
        x = add("Max", add("Min", x, constant(min(ends.max, 2**30))), constant(ends.min))
    add("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(layer.output_type)))
    nodes[-1].output[0] = layer.output
    for node in reversed(nodes):
        graph.node.insert(index + 1, node)
