"""Gives outputs the order of axes that the expected values have."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from convfuzz.program.flags import MAY_BE_DEGENERATE
from convfuzz.tensor import Array


def in_logical_order(outputs: Sequence[Any], orders: list[list[int]]) -> list[Array]:
    """Each output has its logical axes in the given order. Those of an image are NCHW."""
    if not MAY_BE_DEGENERATE:
        return [np.asarray(outputs[i], "f4").transpose(np.argsort(o)) for i, o in enumerate(orders)]
    arrays = []
    for output, order in zip(outputs, orders):
        if 0 in output.shape and math.prod(filter(None, output.shape)) > 2**48:
            output = np.empty(0)  # Its shape is too large for numpy.
        array = np.asarray(output).astype(np.float32)
        arrays.append(array.transpose(np.argsort(order)) if array.ndim == len(order) else array)
    return arrays
