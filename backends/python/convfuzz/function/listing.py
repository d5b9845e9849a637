"""Writes a case's arrays and calls as Python that can be pasted."""

from __future__ import annotations

import io
import textwrap

import numpy as np

from convfuzz.function.arrays import Arrays
from convfuzz.function.operand import DENSE, Layout
from convfuzz.function.signature import Arguments
from convfuzz.tensor import Array, Tensor

STORE = "tensors.npz"
_MOST_LISTED = 300  # Enough for one more than a tile of 256. A larger array goes in the store.
_WIDTH = 96
_UNBROKEN = "\N{NO-BREAK SPACE}"


class Name(str):
    """A variable, among the values of a call."""

    def __repr__(self) -> str:
        return str(self)


def call_source(name: str, arguments: Arguments) -> str:
    named = (f"{key}={value!r}" for key, value in arguments.named.items())
    return f"{name}({', '.join([*map(repr, arguments.positional), *named])})"


def _number(value: np.floating) -> str:
    if not np.isfinite(value):
        return "np.nan" if np.isnan(value) else "np.inf" if value > 0 else "-np.inf"
    if value == int(value) and abs(value) < 2**24:
        return str(int(value))
    return str(value)


class Listing:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.lines: list[str] = []
        self._stored: dict[str, Array] = {}

    def add(self, line: str) -> None:
        """A long line is broken at its spaces, which must lie within brackets."""
        broken = textwrap.wrap(
            line, _WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
        )
        self.lines += [part.replace(_UNBROKEN, " ") for part in broken]

    def define(self, name: str, tensor: Tensor, layout: Layout = DENSE) -> Name:
        """Adds an array of the function's framework."""
        stored = layout.stored(tensor.values)
        made = self.arrays.make_source(self._values(name, stored), tensor.dtype)
        self.add(f"{name} = {made}.reshape{_shape(stored)}")
        if (view := layout.view_source(self.arrays.alias, name, tensor.values.shape)) != name:
            self.add(f"{name} = {view}")
        return Name(name)

    def define_numpy(self, name: str, values: Array) -> None:
        self.add(f"{name} = np.array({self._values(name, values)}).reshape{_shape(values)}")

    def _values(self, name: str, values: Array) -> str:
        if values.size <= _MOST_LISTED:
            return f"[{', '.join(map(_number, values.ravel()))}]"
        key = f"{name}_{len(self._stored)}"
        self._stored[key] = values.ravel()
        return f'np.load("{STORE}")["{key}"]'

    def text(self) -> str:
        body = "\n".join(self.lines)
        imports = ["import ml_dtypes"] * ("ml_dtypes." in body)
        return "\n".join([*imports, "import numpy as np", *self.arrays.imports, "", body, ""])

    def files(self) -> dict[str, bytes]:
        if not self._stored:
            return {}
        np.savez(sink := io.BytesIO(), **self._stored)  # type: ignore[arg-type]
        return {STORE: sink.getvalue()}


def _shape(values: Array) -> str:
    return f"({', '.join(map(str, values.shape))})".replace(" ", _UNBROKEN)
