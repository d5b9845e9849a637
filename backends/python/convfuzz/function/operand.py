"""An array that a function is given: in the case's layout, amid NaN, and watched for changes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from convfuzz.backend import Refusal
from convfuzz.function.arrays import Arrays
from convfuzz.problem import Problem
from convfuzz.tensor import Array, Tensor

# A load with no mask reads these instead of harmless neighbours. The count keeps any alignment.
_MARGIN = 1024
_INSIDE = slice(_MARGIN, -_MARGIN)


@dataclass(frozen=True)
class Layout:
    order: tuple[int, ...] = ()  # The axes from outermost to innermost in memory, if they move.
    step: int = 1  # Of the innermost axis. With 0, one element stands for all.
    channel_gap: int = 0
    row_gap: int = 0

    @classmethod
    def of_input(cls, problem: Problem) -> Layout:
        layout = problem.layout
        order = _channels_last(problem) if layout.get("order") == "channels_last" else ()
        gaps = (layout.get(key, 0) for key in ("input_channel_gap", "input_row_gap"))
        return cls._of_view(problem, "input") or cls(order, 1, *gaps)

    @classmethod
    def of_weight(cls, problem: Problem) -> Layout:
        order = _channels_last(problem) if "weight_layout=channels_last" in problem.traits else ()
        return cls._of_view(problem, "weight") or cls(order)

    @classmethod
    def of_output_gradient(cls, problem: Problem) -> Layout:
        return cls._of_view(problem, "output_gradient") or DENSE

    @classmethod
    def _of_view(cls, problem: Problem, name: str) -> Layout | None:
        if (view := problem.case.get(f"{name}_view")) is None:
            return None
        order, step = list(view.get("order", ())), view.get("step", 1)
        return cls(tuple(order) if step and order != sorted(order) else (), step)

    def stored(self, values: Array, filler: float = np.nan) -> Array:
        """The values with `filler` in their gaps, and their axes in the order of memory."""
        if self.step == 0:
            return values[(slice(1),) * values.ndim]
        if self.channel_gap or self.row_gap:
            gaps = [0, self.channel_gap, *[0] * (values.ndim - 3), self.row_gap]
            values = np.pad(values, [(0, gap) for gap in gaps], constant_values=filler)
        if self.order:
            values = values.transpose(self.order)
        if self.step == 1:
            return values
        spread = np.full((*values.shape[:-1], values.shape[-1] * self.step), filler, values.dtype)
        spread[..., :: self.step] = values
        return spread

    def view(self, library: Any, stored: Any, shape: tuple[int, ...]) -> Any:
        if self.step == 0:
            return library.broadcast_to(stored, shape)
        array = stored[..., :: self.step] if self.step > 1 else stored
        if self.order:
            array = library.moveaxis(array, *self._moves())
        return array[:, : shape[1], ..., : shape[-1]] if self.channel_gap or self.row_gap else array

    def view_source(self, library: str, stored: str, shape: tuple[int, ...]) -> str:
        if self.step == 0:
            return f"{library}.broadcast_to({stored}, {shape})"
        array = f"{stored}[..., ::{self.step}]" if self.step > 1 else stored
        if self.order:
            array = "{}.moveaxis({}, {}, {})".format(library, array, *self._moves())
        has_gaps = self.channel_gap or self.row_gap
        return f"{array}[:, :{shape[1]}, ..., :{shape[-1]}]" if has_gaps else array

    def _moves(self) -> tuple[object, object]:
        """The arguments of `moveaxis` that undo the order."""
        if self.order == (0, *range(2, len(self.order)), 1):
            return -1, 1
        return tuple(range(len(self.order))), self.order


DENSE = Layout()


def _channels_last(problem: Problem) -> tuple[int, ...]:
    return (0, *range(2, problem.rank + 2), 1)


class Operand:
    def __init__(self, name: str, tensor: Tensor, arrays: Arrays, layout: Layout = DENSE) -> None:
        self._name, self._arrays, self._layout = name, arrays, layout
        self._shape = tensor.values.shape
        if not arrays.has_views:
            self.array = arrays.make(tensor.values, tensor.dtype)
            return
        stored = layout.stored(tensor.values)
        self._before = np.full(stored.size + 2 * _MARGIN, np.nan, np.float32)
        self._before[_INSIDE] = stored.ravel()
        self._buffer = arrays.make(self._before, tensor.dtype)
        inside = self._buffer[_INSIDE].reshape(stored.shape)
        self.array = layout.view(arrays.library, inside, self._shape)

    def verify(self) -> None:
        """Raises a `Refusal` if the array, or the memory around it, has changed."""
        if not self._arrays.has_views:
            return
        after = np.asarray(self._arrays.read(self._buffer), np.float32)
        is_same = after.tobytes() == self._before.tobytes()
        if not is_same:  # Another type may spell a NaN in other bits.
            changed = np.where(np.isnan(self._before), ~np.isnan(after), after != self._before)
            is_same = not changed.any()
            changed[_INSIDE] &= self._layout.stored(np.zeros(self._shape, bool), True).ravel()
            if changed.any():
                raise Refusal("memory", f"it wrote outside its {self._name}")
        if not is_same or tuple(self.array.shape) != self._shape:
            raise Refusal("memory", f"it changed its {self._name}")
