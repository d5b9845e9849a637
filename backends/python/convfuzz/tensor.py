"""Tensors as the protocol carries them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convfuzz.frames import Json

Array = NDArray[Any]

STORAGE = {
    "f32": "float32",
    "f16": "float16",
    "bf16": "uint16",
    "qint8": "int8",
    "quint8": "uint8",
    "qint16": "int16",
    "int32": "int32",
}

# The bytes of the tensors that are too large for a frame, and cross in pieces, by their numbers.
STORED: dict[int, Array] = {}


@dataclass(frozen=True)
class Tensor:
    """Values in PyTorch's logical order: codes if there are scales, and float32 for `bf16`."""

    dtype: str
    values: Array
    scales: tuple[float, ...] = ()
    zero_point: int = 0
    # The shape that a library gave, where it has a negative size and so there are no values.
    negative_shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, values: Array) -> Tensor:
        """The tensor whose type is stored as `values` is."""
        for dtype, storage in STORAGE.items():
            if values.dtype == storage and dtype != "bf16":
                return cls(dtype, values)
        raise TypeError(f"an output cannot have the type {values.dtype}")

    @classmethod
    def decode(cls, header: Json, payload: bytes) -> Tensor:
        dtype, shape = header["dtype"], header["shape"]
        values: Array
        if "stored" in header:
            values = STORED.pop(header["stored"]).view(STORAGE[dtype])
        else:
            count = math.prod(shape)
            values = np.frombuffer(payload, STORAGE[dtype], count, header["offset"]).copy()
        if dtype == "bf16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        scales = tuple(float(np.float32(scale)) for scale in header.get("scales", ()))
        return cls(dtype, values.reshape(shape), scales, header.get("zero_point", 0))

    def encode(self, payload: bytearray, keep: bool = False) -> Json:
        """Appends the values to `payload`, or keeps them, and returns the header to find them."""
        header: Json = {"dtype": self.dtype, "shape": self.negative_shape or self.values.shape}
        values = self.values
        if self.dtype == "bf16":
            values = np.ascontiguousarray(values, np.float32).view(np.uint32) >> 16
        data = np.ascontiguousarray(values, STORAGE[self.dtype]).reshape(-1).view(np.uint8)
        if keep:
            header["stored"] = len(STORED)
            STORED[header["stored"]] = data
        else:
            header["offset"] = len(payload)
            payload += data.data
        return header

    def real(self, channels: Array | None = None) -> Array:
        """The float32 numbers that the values stand for.

        `channels` gives each element's index into `scales`; by default that is the first axis.
        """
        if not self.scales:
            return self.values.astype(np.float32)
        scales = np.array(self.scales)
        if channels is None or len(scales) == 1:
            scales = scales.reshape(-1, *[1] * (self.values.ndim - 1))
        else:
            scales = scales[channels]
        return np.asarray((self.values.astype(np.float64) - self.zero_point) * scales, np.float32)
