"""Writes a case's tensors as source, and any other array in terms of them where it can."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from convfuzz.problem import Problem
from convfuzz.tensor import Array, Tensor

_LARGEST_LITERAL = 1024  # Elements; more go to a file beside the script.
_LONGEST_PERIOD = 64
_ARCHIVE = "tensors.npz"


def number(value: Any) -> str:
    """The shortest literal that reads back as this value in its own type."""
    if np.isnan(value) or np.isinf(value):
        return f"{'-' * bool(value < 0)}np.{abs(value)}"
    return str(int(value) if value == int(value) and abs(int(value)) < 2**53 else value)


def scalar(value: float) -> str:
    """A float32 that takes part in arithmetic in float64."""
    short = number(np.float32(value))
    return short if short.endswith("inf") or float(short) == value else f"np.float32({short})"


def _is_same(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")


class Tensors:
    """Gives each of the case's tensors a variable, in PyTorch's order of axes."""

    def __init__(self, problem: Problem, own: dict[str, Array]) -> None:
        """A tensor takes the name that the script has for it among its `own`, if any."""
        self._problem = problem
        self._stored: dict[str, Any] = {}
        self._named: dict[str, Tensor] = {}
        self._used: list[Tensor] = []
        self._derived: dict[str, Array] = {}
        own = dict(own)

        def add(name: str, tensor: Tensor) -> None:
            name = next((key for key in own if _is_same(own[key], tensor.values)), name)
            own.pop(name, None)
            self._named[name] = tensor

        add("w", problem.weight)
        if problem.bias:
            add("b", problem.bias)
        for stem, tensors in (("x", problem.inputs), ("dy", problem.output_gradients)):
            for index, tensor in enumerate(tensors):
                self._named[f"{stem}{index if len(tensors) > 1 else ''}"] = tensor
        for index, step in enumerate(problem.then):
            for part, tensor in enumerate(step.operands):
                add(f"{step.op}{index}{f'_{part}' * (len(step.operands) > 1)}", tensor)

    @property
    def names(self) -> list[str]:
        return list(self._named)

    def name_of(self, tensor: Tensor) -> str:
        return next(name for name, named in self._named.items() if named is tensor)

    def arrays(self) -> dict[str, Array]:
        return {name: tensor.values for name, tensor in self._named.items()} | self._derived

    def assign(self, name: str, array: Array) -> str:
        self._derived[name] = array
        return f"{name} = {self.write(array)}"

    def shortest_real(self, tensor: Tensor) -> str:
        """As `real`, but any variable that has been assigned those numbers will do."""
        is_plain = bool(tensor.scales) and not (self._problem.transposed and tensor.scales[1:])
        equal = (name for name, each in self._derived.items() if _is_same(each, tensor.real()))
        return (is_plain and next(equal, "")) or self.real(tensor)

    def real(self, tensor: Tensor) -> str:
        """The numbers that it stands for. Those of codes are in float64."""
        name = self.name_of(tensor)
        if not tensor.scales:
            return name
        centred = (
            f"({name} - {tensor.zero_point}.0)" if tensor.zero_point else f"np.float64({name})"
        )
        if len(set(tensor.scales)) == 1:
            return f"{centred} * {scalar(tensor.scales[0])}"
        is_turned = tensor is self._problem.weight and self._problem.transposed
        shape = (-1, *[1] * (tensor.values.ndim - 1 - is_turned))
        return f"{centred} * {self.literal(np.array(tensor.scales, np.float32).reshape(shape))}"

    def write(self, array: Array) -> str:
        """An expression for the array, which is dense."""
        # Where two tensors happen to be equal, each is likely to be asked for once.
        fresh_first = sorted(self._named.values(), key=lambda t: any(t is u for u in self._used))
        for tensor in fresh_first:
            is_telling = array.size > 1 or (array.size and array.ndim >= tensor.values.ndim)
            if is_telling and tensor.values.size == array.size:
                for source in self._derivations(tensor, array):
                    self._used.append(tensor)
                    return source
        return self.literal(array)

    def _derivations(self, tensor: Tensor, array: Array) -> Iterator[str]:
        name, forms = self.name_of(tensor), []
        if array.dtype == tensor.values.dtype:
            forms += [(name, tensor.values), (f"np.negative({name})", -tensor.values)]
        elif array.dtype.kind == "f" and tensor.scales:
            is_weight = tensor is self._problem.weight
            if not (is_weight and self._problem.transposed and self._problem.conv.groups > 1):
                real = self._problem.real_weight() if is_weight else tensor.real()
                forms.append((f"np.float32({self.real(tensor)})", real))
        else:
            forms.append((f"np.{array.dtype}({name})", tensor.values.astype(array.dtype)))
        for source, values in forms:
            orders = list(itertools.permutations(range(values.ndim)))
            for order in sorted(orders, key=lambda o: values.transpose(o).shape != array.shape):
                turned = values.transpose(order)
                if _is_same(turned.reshape(array.shape), array):
                    moved = f"{source}.transpose{order}.copy()" if order != orders[0] else source
                    yield moved + _reshaping(array) * (turned.shape != array.shape)

    def literal(self, array: Array) -> str:
        flat, kind = array.ravel(), f"np.{array.dtype}"
        if not array.ndim:
            return f"np.array({number(flat[0])}, {kind})"
        for period in range(1, min(_LONGEST_PERIOD, flat.size // 2) + 1):
            if flat.size > 4 and _is_same(flat[period:], flat[:-period]):
                return f"np.resize({self.literal(flat[:period])}, {array.shape})"
        if flat.size > _LARGEST_LITERAL:
            name = f"array{len(self._stored)}"
            self._stored[name] = array
            return f'np.load("{_ARCHIVE}")["{name}"]'
        return f"{kind}([{', '.join(map(number, flat))}]){_reshaping(array) * (array.ndim > 1)}"

    def definition(self, name: str) -> str:
        """The statements that set one of `names`. NaN and infinity go into what repeats."""
        values = self._named[name].values
        places = np.flatnonzero(~np.isfinite(values))
        if values.size <= 24 or not 0 < len(places) <= 8:
            return f"{name} = {self.literal(values)}"
        for period in range(1, min(_LONGEST_PERIOD, values.size // 2) + 1):
            rows = np.resize(
                np.append(values, [np.nan] * period), (values.size // period + 1, period)
            )
            start = np.fmax.reduce(np.where(np.isfinite(rows), rows, np.nan)).astype(values.dtype)
            plain = np.resize(start, values.shape)
            if np.count_nonzero(plain != values) == len(places):
                specials = ", ".join(map(number, values.flat[places]))
                return (
                    f"{name} = {self.literal(plain)}\n{name}.flat[{places.tolist()}] = {specials}"
                )
        return f"{name} = {self.literal(values)}"

    def files(self) -> dict[str, bytes]:
        if not self._stored:
            return {}
        np.savez_compressed(archive := io.BytesIO(), **self._stored)
        return {_ARCHIVE: archive.getvalue()}


def _reshaping(array: Array) -> str:
    return f".reshape({', '.join(map(str, array.shape))})"
