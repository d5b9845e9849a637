"""An array that a function is given: in the case's layout, amid NaN, and watched for changes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from convfuzz.backend import Refusal
from convfuzz.function.arrays import Arrays
from convfuzz.problem import Problem
from convfuzz.tensor import Array, Tensor

# A load with no mask reads these instead of harmless neighbours. The count keeps any alignment.
_MARGIN = 1024


@dataclass(frozen=True)
class Layout:
    channels_last: bool = False
    channel_gap: int = 0
    row_gap: int = 0

    @classmethod
    def of_input(cls, problem: Problem) -> Layout:
        layout = problem.layout
        gaps = (layout.get(key, 0) for key in ("input_channel_gap", "input_row_gap"))
        return cls(layout.get("order") == "channels_last", *gaps)

    @classmethod
    def of_weight(cls, problem: Problem) -> Layout:
        return cls("weight_layout=channels_last" in problem.traits)

    def stored(self, values: Array) -> Array:
        """The values with their gaps, and their axes in the order of memory."""
        if self.channel_gap or self.row_gap:
            gaps = [0, self.channel_gap, *[0] * (values.ndim - 3), self.row_gap]
            values = np.pad(values, [(0, gap) for gap in gaps], constant_values=np.nan)
        return np.moveaxis(values, 1, -1) if self.channels_last else values

    def view(self, library: Any, stored: Any, shape: tuple[int, ...]) -> Any:
        array = library.moveaxis(stored, -1, 1) if self.channels_last else stored
        return array[:, : shape[1], ..., : shape[-1]] if self.channel_gap or self.row_gap else array

    def view_source(self, library: str, stored: str, shape: tuple[int, ...]) -> str:
        array = f"{library}.moveaxis({stored}, -1, 1)" if self.channels_last else stored
        has_gaps = self.channel_gap or self.row_gap
        return f"{array}[:, :{shape[1]}, ..., :{shape[-1]}]" if has_gaps else array


DENSE = Layout()


class Operand:
    def __init__(self, name: str, tensor: Tensor, arrays: Arrays, layout: Layout = DENSE) -> None:
        self._name, self._arrays, self._shape = name, arrays, tensor.values.shape
        if not arrays.has_views:
            self.array = arrays.make(tensor.values, tensor.dtype)
            return
        stored = layout.stored(tensor.values)
        self._inside = slice(_MARGIN, _MARGIN + math.prod(stored.shape))
        self._before = np.full(self._inside.stop + _MARGIN, np.nan, np.float32)
        self._before[self._inside] = stored.ravel()
        self._buffer = arrays.make(self._before, tensor.dtype)
        inside = self._buffer[self._inside].reshape(stored.shape)
        self.array = layout.view(arrays.library, inside, self._shape)

    def verify(self) -> None:
        """Raises a `Refusal` if the array, or the memory around it, has changed."""
        if not self._arrays.has_views:
            return
        after = np.asarray(self._arrays.read(self._buffer), np.float32)
        outside = np.isnan(self._before)
        changed = np.where(outside, ~np.isnan(after), after != self._before)
        if (changed & outside).any():
            raise Refusal("memory", f"it wrote outside its {self._name}")
        if changed.any() or tuple(self.array.shape) != self._shape:
            raise Refusal("memory", f"it changed its {self._name}")
