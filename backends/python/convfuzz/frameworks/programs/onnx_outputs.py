"""Reads the outputs of an ONNX model, whichever runtime gave them."""

from __future__ import annotations

import numpy as np

from convfuzz.program.flags import MUST_INSPECT
from convfuzz.tensor import Array


def of_type(outputs: list[Array], dtype: str) -> list[Array]:
    if MUST_INSPECT:
        assert outputs[0].dtype == dtype, "the output has another type than the model's"
    return outputs


def as_codes(outputs: list[Array], scale: float, zero_point: int, dtype: str) -> list[Array]:
    """The codes that a DequantizeLinear turned into these values."""
    if not MUST_INSPECT:
        return [np.rint(values / scale) + zero_point for values in outputs]
    step, ends, codes = np.float32(scale), np.iinfo(dtype), []
    for values in outputs:
        steps = np.clip(np.rint(values / step), ends.min - zero_point, ends.max - zero_point)
        assert np.array_equal(steps * step, values), "an output is no multiple of its scale"
        codes.append((steps + zero_point).astype(dtype))
    return codes
