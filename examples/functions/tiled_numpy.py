"""A convolution in NumPy that computes 16 output channels at a time.

python tiled_numpy.py
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import convfuzz

TILE = 16
Array = NDArray[np.float32]


def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: tuple[int, int] = (1, 1),
    padding: tuple[int, int] = (0, 0),
) -> Array:
    x = np.pad(x, [(0, 0), (0, 0), (padding[0],) * 2, (padding[1],) * 2])
    windows = sliding_window_view(x, weight.shape[2:], axis=(2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1]]
    y = np.empty((len(x), len(weight), *windows.shape[2:4]), x.dtype)
    for start in range(0, len(weight), TILE):
        tile = slice(start, start + TILE)
        y[:, tile] = np.einsum("nchwij,ocij->nohw", windows, weight[tile])
    return y if bias is None else y + bias[:, None, None]


if __name__ == "__main__":
    convfuzz.check(conv2d)
